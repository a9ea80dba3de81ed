/* Taking a sandbox's files for a snapshot, and giving them to a copy. */
#include "sandbox/sandbox.h"

#include "base/cache.h"
#include "base/file.h"
#include "wire/message.h"

#include <fcntl.h>
#include <stdlib.h>

/* Taking */

static bool receive_archive(struct channel *channel, int archive, struct lineage *lineage,
                            sbx_error *error)
{
    struct frame frame;
    for (uint64_t size = 0; channel_receive(channel, &frame, error);) {
        if (frame.type == FRAME_DONE) {
            lineage->since = take_number(&(struct fields){.rest = frame.payload});
            return true;
        }
        if (frame.type != FRAME_DATA || frame.payload.size == 0)
            return link_distrust(channel->link, "answered out of turn", error);
        size += frame.payload.size;
        if (size > lineage->most_size) {
            error_set(error, SBX_TOO_LARGE, "its files are far over its limits");
            error->blame = SBX_BLAME_MODEL;
            return false;
        }
        if (!file_write_all(archive, frame.payload))
            return fail_errno(error, "cannot write to the host's disk");
    }
    return false;
}

static bool ask_engine(sbx_sandbox *sandbox, const char *name, struct buffer *paths,
                       sbx_error *error)
{
    const struct link *link = &sandbox->link;
    const struct engine_ops *ops = link->engine->ops;
    if (name)
        return ops->snapshot(link->instance, name, error);
    return !ops->list_changes || ops->list_changes(link->instance, paths, error);
}

/* With a name, the engine keeps the root file system under it, and the archive has the rest. */
static bool pack(sbx_sandbox *sandbox, const char *name, int archive, struct lineage *lineage,
                 sbx_error *error)
{
    scoped_buffer struct buffer request = {0};
    scoped_buffer struct buffer paths = {0};
    scoped_channel struct channel channel;
    struct frame all_stand_still;
    put_number(&request, !name && lineage->may_differ);
    put_number(&request, lineage->since);
    if (!channel_open(&channel, &sandbox->link, FRAME_PACK, &request, error) ||
        !channel_receive(&channel, &all_stand_still, error) || !link_check(&sandbox->link, error) ||
        !ask_engine(sandbox, name, &paths, error))
        return false;
    channel_send_data(&channel, buffer_bytes(&paths));
    channel_send(&channel, FRAME_DONE, bytes_of(""));
    return receive_archive(&channel, archive, lineage, error);
}

static bool pack_alone(sbx_sandbox *sandbox, const char *name, int archive, struct lineage *lineage,
                       sbx_error *error)
{
    if (!mutex_lock(sandbox->link.engine->loop, &sandbox->packing, error))
        return false;
    bool packed = pack(sandbox, name, archive, lineage, error);
    mutex_unlock(&sandbox->packing);
    return packed;
}

static bool check_engine(const sbx_sandbox *sandbox, sbx_error *error)
{
    const sbx_engine *engine = sandbox->link.engine;
    if (engine->ops->snapshot || engine->ops->list_changes)
        return link_check(&sandbox->link, error);
    error_set(error, SBX_UNSUPPORTED,
              "the %s engine has no snapshots; use --engine docker or local", engine->name);
    error->blame = SBX_BLAME_CALLER;
    return false;
}

/* It has no name, and so goes with this process however that ends. */
static int open_nameless_file(sbx_error *error)
{
    scoped_buffer struct buffer cache = {0};
    if (!cache_folder(&cache, error))
        return -1;
    struct path path = path_of("%s/snapshot.XXXXXX", buffer_text(&cache));
    int fd = mkostemp(path.text, O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot write to %s", buffer_text(&cache));
    else
        unlink(path.text);
    return fd;
}

static bool fill(sbx_image *image, sbx_sandbox *sandbox, sbx_error *error)
{
    struct snapshot *self = image->snapshot;
    sbx_engine *engine = image->engine;
    self->is_in_engine = engine->ops->snapshot != NULL;
    self->archive = open_nameless_file(error);
    if (self->archive < 0 || !pack_alone(sandbox, self->is_in_engine ? image->name : NULL,
                                         self->archive, &self->lineage, error))
        return false;
    if (lseek(self->archive, 0, SEEK_END) == 0)
        close_fd(&self->archive);
    if (self->is_in_engine)
        return engine->ops->find_image(engine, image->name, &image->facts, error);
    /* What a copy's guest unpacks, it has changed itself. */
    self->lineage.since = 0;
    return true;
}

sbx_image *sbx_sandbox_snapshot(sbx_sandbox *sandbox, sbx_error *error)
{
    if (!check_engine(sandbox, error))
        return NULL;
    sbx_image *image = snapshot_new(sandbox->link.engine, &sandbox->lineage, error);
    if (image && fill(image, sandbox, error))
        return image;
    if (image)
        sbx_image_close(image, &(sbx_error){0});
    sbx_image_free(image);
    error_wrap(error, "cannot take a snapshot");
    return NULL;
}

bool sandbox_save(sbx_sandbox *sandbox, const char *path, sbx_error *error)
{
    if (!check_engine(sandbox, error))
        return false;
    struct lineage lineage = sandbox->lineage;
    scoped_fd int archive = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (archive < 0)
        return fail_errno(error, "cannot write %s", path);
    return pack_alone(sandbox, NULL, archive, &lineage, error) ||
           fail_while(error, "cannot take a snapshot");
}

/* Giving */

/* The guest answers early only if it has failed. */
static bool send_archive(struct channel *channel, int archive, sbx_error *error)
{
    scoped_buffer struct buffer chunk = {0};
    char *data = buffer_reserve(&chunk, FRAME_MAX_DATA);
    if (!data)
        return fail_memory(error);
    for (off_t offset = 0; buffer_size(&channel->inbox) == 0;) {
        if (flow_is_blocked(&channel->flow)) {
            if (!channel_expect(channel, error))
                return false;
            continue;
        }
        ssize_t count = pread(archive, data, FRAME_MAX_DATA, offset);
        if (count < 0)
            return fail_errno(error, "cannot read it from the host's disk");
        if (count == 0)
            break;
        channel_send(channel, FRAME_DATA, (sbx_bytes){data, (size_t)count});
        offset += count;
    }
    channel_send(channel, FRAME_DONE, bytes_of(""));
    return channel_await_done(channel, error);
}

bool sandbox_restore(sbx_sandbox *sandbox, int archive, const struct buffer *request,
                     sbx_error *error)
{
    scoped_channel struct channel channel;
    if (channel_open(&channel, &sandbox->link, FRAME_UNPACK, request, error) &&
        send_archive(&channel, archive, error))
        return true;
    if (error->code == SBX_READ_ONLY) {
        error_set(error, SBX_READ_ONLY,
                  "on the %s engine, a read-only copy needs a snapshot of a read-only sandbox",
                  sandbox->link.engine->name);
        error->blame = SBX_BLAME_CALLER;
    }
    /* The files cannot cause these: our guest packed them, and no disk limit holds yet. */
    if (error->code == SBX_BAD_ARCHIVE || error->code == SBX_DISK_FULL)
        error->blame = SBX_BLAME_INFRASTRUCTURE;
    return fail_while(error, "cannot restore the snapshot");
}
