#include "guest/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>

#define OPEN_FLAGS (O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)

/* More than the kernel holds for a terminal, since a background child may write for ever. */
#define MOST_LAST_OUTPUT (256 * KIB)

struct terminal {
    struct job job;
    int master;
    int slave; /* held, so that the master never hangs up between one command and the next */
    struct buffer keys;
};

static size_t carry_output(struct terminal *self)
{
    char chunk[FRAME_MAX_DATA];
    ssize_t count = read(self->master, chunk, sizeof chunk);
    if (count <= 0)
        return 0;
    flow_send(&self->job.flow, FRAME_DATA, (sbx_bytes){chunk, (size_t)count});
    return (size_t)count;
}

static void carry_keys(struct terminal *self)
{
    ssize_t count = write(self->master, buffer_text(&self->keys), buffer_size(&self->keys));
    if (count > 0)
        flow_consume(&self->job.flow, buffer_consume(&self->keys, (size_t)count).size);
}

static void finish(struct terminal *self)
{
    for (size_t carried = 0, count = 1; count > 0 && carried < MOST_LAST_OUTPUT; carried += count)
        count = carry_output(self);
    job_done(&self->job, bytes_of(""));
}

static void resize(struct terminal *self, struct fields size)
{
    struct winsize window = {0};
    window.ws_row = (unsigned short)take_number(&size);
    window.ws_col = (unsigned short)take_number(&size);
    ioctl(self->master, TIOCSWINSZ, &window);
}

static void receive(struct job *job, const struct frame *frame)
{
    struct terminal *self = (struct terminal *)job;
    if (job->answered)
        return;
    if (frame->type == FRAME_DATA) {
        buffer_append(&self->keys, frame->payload);
        flow_consume(&job->flow, FRAME_HEADER_SIZE);
    } else if (frame->type == FRAME_RESIZE) {
        resize(self, (struct fields){.rest = frame->payload});
    } else if (frame->type == FRAME_DONE) {
        finish(self);
    }
}

static bool has_keys(const struct terminal *self)
{
    return buffer_size(&self->keys) > 0 && !self->job.closed && !self->job.answered;
}

static void advance(struct job *job)
{
    struct terminal *self = (struct terminal *)job;
    if (has_keys(self))
        carry_keys(self);
    if (job->watches[0].revents && job_may_send(job))
        carry_output(self);
    job->watches[0] = (struct pollfd){job_may_send(job) ? self->master : -1, POLLIN, 0};
    job->watches[1] = (struct pollfd){has_keys(self) ? self->master : -1, POLLOUT, 0};
}

static void free_terminal(struct job *job)
{
    struct terminal *self = (struct terminal *)job;
    close_fd(&self->master);
    close_fd(&self->slave);
    buffer_free(&self->keys);
}

static bool open_pair(struct terminal *self, unsigned *number)
{
    struct termios settings;
    self->master = posix_openpt(OPEN_FLAGS);
    if (self->master < 0 || unlockpt(self->master) != 0 ||
        ioctl(self->master, TIOCGPTN, number) != 0 || tcgetattr(self->master, &settings) != 0)
        return false;
    /* So that Backspace takes back a whole character. */
    settings.c_iflag |= IUTF8;
    tcsetattr(self->master, TCSANOW, &settings);
    self->slave = open(ptsname(self->master), OPEN_FLAGS);
    return self->slave >= 0;
}

void terminal_open(uint32_t channel)
{
    static const struct job_ops ops = {receive, advance, free_terminal};
    struct terminal *self = job_new(sizeof *self, &ops, channel);
    self->slave = -1;
    unsigned number;
    if (open_pair(self, &number)) {
        flow_send_number(&self->job.flow, FRAME_DATA, number);
        return;
    }
    sbx_error error;
    error_set_errno(&error, "cannot make a terminal in the sandbox");
    job_failed(&self->job, &error);
}
