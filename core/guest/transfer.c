#include "guest/transfer.h"

#include "base/file.h"
#include "guest/disk.h"

#include <fcntl.h>
#include <inttypes.h>

/* Sends until the window is full, the step has answered, or it fails. */
static void send_while_able(struct job *job, bool (*step)(struct job *, sbx_error *))
{
    sbx_error error;
    while (job_may_send(job))
        if (!step(job, &error))
            job_failed(job, &error);
}

/* One file, read to its end, since those in /proc do not know their size. */

struct read_job {
    struct job job;
    struct buffer path;
    struct buffer chunk;
    int fd;
    uint64_t max_size;
    uint64_t sent;
};

static bool check_size(const struct read_job *self, uint64_t size, sbx_error *error)
{
    return size <= self->max_size ||
           fail(error, SBX_TOO_LARGE, "%s is over the limit of %" PRIu64 " bytes",
                buffer_text(&self->path), self->max_size);
}

static bool send_file_part(struct job *job, sbx_error *error)
{
    struct read_job *self = (struct read_job *)job;
    buffer_clear(&self->chunk);
    ssize_t count = buffer_read(&self->chunk, self->fd, FRAME_MAX_DATA);
    if (count < 0)
        return fail_errno(error, "%s", buffer_text(&self->path));
    self->sent += (uint64_t)count;
    if (!check_size(self, self->sent, error))
        return false;
    if (count == 0)
        job_done(job, bytes_of(""));
    else
        flow_send(&job->flow, FRAME_DATA, buffer_bytes(&self->chunk));
    return true;
}

static void advance_read(struct job *job)
{
    send_while_able(job, send_file_part);
}

static void free_read(struct job *job)
{
    struct read_job *self = (struct read_job *)job;
    close_fd(&self->fd);
    buffer_free(&self->path);
    buffer_free(&self->chunk);
}

void read_start(uint32_t channel, struct fields *request)
{
    static const struct job_ops ops = {.advance = advance_read, .free = free_read};
    struct read_job *self = job_new(sizeof *self, &ops, channel);
    buffer_append(&self->path, bytes_of(take_text(request)));
    self->max_size = take_number(request);

    sbx_error error;
    struct stat status;
    self->fd = file_open_regular(buffer_text(&self->path), O_RDONLY, &error);
    if (self->fd < 0 ||
        (fstat(self->fd, &status) == 0 && !check_size(self, (uint64_t)status.st_size, &error)))
        job_failed(&self->job, &error);
}

/* A tree going out */

struct export_job {
    struct job job;
    struct buffer request; /* the selection's globs point into it */
    struct selection selection;
    struct reader *reader;
};

static bool send_tree_part(struct job *job, sbx_error *error)
{
    struct reader *reader = ((struct export_job *)job)->reader;
    if (reader->unread > 0 && !reader->selection.omits_content) {
        sbx_bytes chunk;
        if (!reader_read(reader, &chunk, error))
            return false;
        flow_send(&job->flow, FRAME_DATA, chunk);
        return true;
    }
    struct entry entry;
    if (!reader_next(reader, &entry, error))
        return false;
    if (entry.kind == ENTRY_END) {
        job_done(job, bytes_of(""));
        return true;
    }
    scoped_buffer struct buffer payload = {0};
    put_entry(&payload, &entry);
    flow_send(&job->flow, FRAME_ENTRY, buffer_bytes(&payload));
    return true;
}

static void advance_export(struct job *job)
{
    send_while_able(job, send_tree_part);
}

static void free_export(struct job *job)
{
    struct export_job *self = (struct export_job *)job;
    reader_free(self->reader);
    free_taken_selection(&self->selection);
    buffer_free(&self->request);
}

/*
 * Goes by sizes alone, so that a tree that will be refused costs the host nothing. Any other fault
 * is left for the copy to meet, which may not: a file that has just vanished is one.
 */
static bool check_limits(const char *root, const struct selection *selection, sbx_error *error)
{
    struct reader *reader = folder_reader(root, selection, error);
    struct entry entry = {.kind = ENTRY_FOLDER};
    bool ok = reader != NULL;
    while (ok && entry.kind != ENTRY_END)
        ok = reader_next(reader, &entry, error);
    reader_free(reader);
    return ok || (error->code != SBX_TOO_LARGE && error->code != SBX_TOO_MANY);
}

void export_start(uint32_t channel, struct fields *request)
{
    static const struct job_ops ops = {.advance = advance_export, .free = free_export};
    struct export_job *self = job_new(sizeof *self, &ops, channel);
    buffer_append(&self->request, request->rest);
    request->rest = buffer_bytes(&self->request);
    const char *root = take_text(request);
    self->selection = take_selection(request);

    sbx_error error;
    if (self->selection.omits_content || check_limits(root, &self->selection, &error))
        self->reader = folder_reader(root, &self->selection, &error);
    if (!self->reader)
        job_failed(&self->job, &error);
}

/* A tree or a file coming in */

struct import_job {
    struct job job;
    struct writer *writer;
};

static bool store(struct import_job *self, const struct frame *frame, sbx_error *error)
{
    if (frame->type == FRAME_DATA)
        return writer_write(self->writer, frame->payload, error);
    if (frame->type == FRAME_ENTRY) {
        struct entry entry = take_entry(&(struct fields){.rest = frame->payload});
        return disk_admit(entry.size, error) && writer_add(self->writer, &entry, error);
    }
    if (!writer_finish(self->writer, error))
        return false;
    job_done(&self->job, bytes_of(""));
    return true;
}

static void receive_import(struct job *job, const struct frame *frame)
{
    sbx_error error;
    if (!job->answered && !store((struct import_job *)job, frame, &error))
        job_failed(job, &error);
    flow_consume(&job->flow, frame_size(frame));
}

static void free_import(struct job *job)
{
    writer_free(((struct import_job *)job)->writer);
}

void import_start(uint32_t channel, struct fields *request)
{
    static const struct job_ops ops = {.receive = receive_import, .free = free_import};
    struct import_job *self = job_new(sizeof *self, &ops, channel);
    sbx_error error;
    self->writer = folder_writer(take_text(request), true, &error);
    if (!self->writer)
        job_failed(&self->job, &error);
}
