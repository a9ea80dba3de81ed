#include "sandbox/process.h"

#include "wire/capture.h"

#include <stddef.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT 600
#define DEFAULT_MAX_OUTPUT MIB
#define MAX_QUEUED_INPUT (64 * MIB)

struct process {
    sbx_result result;
    struct channel channel;
    struct buffer out;
    struct buffer err;
    size_t searched;
    struct cap out_cap;
    struct cap err_cap;
    bool streaming;         /* the guest sends all of stdout, so capping it is our job */
    bool awaited;           /* and has begun, since nobody reads lines any more */
    struct capture capture; /* for that */
    bool in_long_line;      /* one that was refused, and whose rest is dropped */
    bool input_closed;
    bool ended;
};

static struct cap cap_of(size_t max_size, bool keep_head)
{
    size_t kept = max_size == SBX_KEEP_NOTHING ? 0 : max_size ? max_size : DEFAULT_MAX_OUTPUT;
    size_t tail = keep_head ? 0 : kept / 2;
    return (struct cap){kept - tail, tail};
}

/* A command that names a user is first accepted or refused. */
static bool await_acceptance(struct channel *channel, sbx_error *error)
{
    struct frame frame = {0};
    if (channel_receive(channel, &frame, error))
        return (frame.type == FRAME_STDERR && frame.payload.size == 0) ||
               link_distrust(channel->link, "answered out of turn", error);
    if (frame.type == FRAME_FAILED)
        error_set(error, error->code == SBX_NOT_FOUND ? SBX_UNKNOWN_USER : SBX_INVALID, "%s",
                  error->message);
    return false;
}

static struct process *start(sbx_sandbox *sandbox, const sbx_command *command,
                             const struct command_settings *settings, double timeout,
                             bool streaming, sbx_error *error)
{
    if (!command->argv || !command->argv[0]) {
        error_set(error, SBX_INVALID, "a command needs a program to run");
        return NULL;
    }
    struct process *process = allocate(sizeof *process, error);
    if (!process)
        return NULL;
    process->streaming = streaming;
    process->out_cap = cap_of(command->max_stdout, command->keep_head);
    process->err_cap = cap_of(command->max_stderr, command->keep_head);

    scoped_buffer struct buffer request = {0};
    put_run(&request, &(struct run){
                          .argv = command->argv,
                          .env = command->env,
                          .cwd = command->cwd,
                          .user = settings->user,
                          .merges_stderr = settings->merges_stderr,
                          .timeout = timeout,
                          .out = streaming ? (struct cap){.head = CAP_NONE} : process->out_cap,
                          .err = process->err_cap,
                          .kill_on_overflow = command->kill_on_overflow,
                      });
    if (!channel_open(&process->channel, &sandbox->link, FRAME_RUN, &request, error) ||
        (settings->user && !await_acceptance(&process->channel, error))) {
        process_free(process);
        return NULL;
    }
    channel_send_data(&process->channel, command->input);
    /* A script may choose to keep its process waiting. sbx_exec never does. */
    if (streaming && timeout > 0)
        channel_start_ticking(&process->channel);
    return process;
}

struct process *process_spawn(sbx_sandbox *sandbox, const sbx_command *command,
                              const struct command_settings *settings, sbx_error *error)
{
    return start(sandbox, command, settings, command->timeout, true, error);
}

/* Frames from the guest */

static bool keep_capped(struct buffer *kept, struct cap cap, sbx_bytes bytes)
{
    if (buffer_size(kept) + bytes.size > cap.head + cap.tail)
        return false;
    buffer_append(kept, bytes);
    return true;
}

static bool absorb(struct process *process, const struct frame *frame)
{
    if (frame->type == FRAME_DONE) {
        struct fields fields = {.rest = frame->payload};
        process->result = take_ending(&fields);
        process->ended = true;
        return !fields.malformed;
    }
    if (frame->type == FRAME_STDERR)
        return keep_capped(&process->err, process->err_cap, frame->payload);
    if (frame->type != FRAME_DATA)
        return false;
    if (!process->streaming)
        return keep_capped(&process->out, process->out_cap, frame->payload);
    buffer_append(&process->out, process->awaited ? capture_feed(&process->capture, frame->payload)
                                                  : frame->payload);
    return true;
}

/* Takes in one frame, or waits until there may be one. */
static bool advance(struct process *process, double deadline, sbx_error *error)
{
    struct frame frame;
    if (!channel_poll(&process->channel, &frame))
        return (!channel_is_overdue(&process->channel, deadline) ||
                fail(error, SBX_TIMEOUT, "timed out")) &&
               channel_wait(&process->channel, deadline, error);
    if (!absorb(process, &frame))
        return link_distrust(process->channel.link, "sent output that was not asked for", error);
    return buffer_check(&process->out, error) && buffer_check(&process->err, error);
}

static bool blame_slowness(const char *wanted, sbx_error *error)
{
    if (error->code == SBX_TIMEOUT) {
        error_set(error, SBX_TIMEOUT, "the process did not %s in time", wanted);
        error->blame = SBX_BLAME_MODEL;
    }
    return false;
}

/* Talking to it */

bool process_write(struct process *process, sbx_bytes input, double deadline, sbx_error *error)
{
    struct channel *channel = &process->channel;
    if (process->input_closed)
        return fail(error, SBX_CLOSED, "the process's stdin is closed");
    deadline = channel_deadline(channel, deadline);
    while (buffer_size(&channel->flow.held) > MAX_QUEUED_INPUT)
        if (!channel_wait(channel, deadline, error))
            return blame_slowness("read its input", error);
    channel_send_data(channel, input);
    return true;
}

void process_close_input(struct process *process)
{
    if (!process->input_closed)
        channel_send(&process->channel, FRAME_DONE, bytes_of(""));
    process->input_closed = true;
}

/* Hands stdout back to the reader of lines, unless a wait has dropped part of it. */
static bool give_back_stdout(struct process *process, sbx_error *error)
{
    if (capture_overflowed(&process->capture))
        return fail(error, SBX_CLOSED,
                    "a wait has dropped some of the process's stdout, so its "
                    "lines can no longer be read");
    buffer_append(&process->out, buffer_consume(&process->capture.tail, SIZE_MAX));
    process->awaited = false;
    return true;
}

/* A whole line, or as much of one as is over the limit, or what is left at the end. */
static bool take_line_or_part(struct process *process, size_t max_size, double deadline,
                              sbx_bytes *line, sbx_error *error)
{
    while (!buffer_take_line(&process->out, &process->searched, line)) {
        if (process->ended || buffer_size(&process->out) > max_size) {
            process->searched = 0;
            process->in_long_line = !process->ended;
            *line = buffer_consume(&process->out, SIZE_MAX);
            line->data = line->size ? line->data : NULL;
            return true;
        }
        if (!advance(process, deadline, error))
            return blame_slowness("write a line", error);
    }
    process->in_long_line = false;
    return true;
}

bool process_read_line(struct process *process, size_t max_size, double deadline, sbx_bytes *line,
                       sbx_error *error)
{
    if (process->awaited && !give_back_stdout(process, error))
        return false;
    deadline = channel_deadline(&process->channel, deadline);
    for (bool dropping = true; dropping;) {
        dropping = process->in_long_line;
        if (!take_line_or_part(process, max_size, deadline, line, error))
            return false;
    }
    if (line->size <= max_size)
        return true;
    error_set(error, SBX_TOO_LARGE, "the process wrote a line of over %zu bytes", max_size);
    error->blame = SBX_BLAME_MODEL;
    return false;
}

void process_signal(struct process *process, struct signal signal)
{
    scoped_buffer struct buffer payload = {0};
    put_signal(&payload, signal);
    channel_send(&process->channel, FRAME_SIGNAL, buffer_bytes(&payload));
}

static void take_over_stdout(struct process *process)
{
    scoped_buffer struct buffer unread = process->out;
    process->out = (struct buffer){0};
    process->searched = 0;
    process->awaited = true;
    process->capture.cap = process->out_cap;
    process->capture.total = 0;
    buffer_append(&process->out, capture_feed(&process->capture, buffer_bytes(&unread)));
}

const sbx_result *process_wait(struct process *process, double deadline, sbx_error *error)
{
    if (process->streaming && !process->awaited)
        take_over_stdout(process);
    deadline = channel_deadline(&process->channel, deadline);
    while (!process->ended) {
        if (!advance(process, deadline, error)) {
            blame_slowness("end", error);
            return NULL;
        }
    }
    if (process->streaming) {
        buffer_append(&process->out, buffer_consume(&process->capture.tail, SIZE_MAX));
        process->result.out.total = process->capture.total;
    }
    process->result.out.kept = buffer_bytes(&process->out);
    process->result.err.kept = buffer_bytes(&process->err);
    return &process->result;
}

void process_free(struct process *process)
{
    if (!process)
        return;
    channel_close(&process->channel);
    buffer_free(&process->out);
    buffer_free(&process->err);
    buffer_free(&process->capture.tail);
    free(process);
}

/* exec */

sbx_result *process_exec(sbx_sandbox *sandbox, const sbx_command *command,
                         const struct command_settings *settings, sbx_error *error)
{
    double timeout = command->timeout > 0 ? command->timeout : DEFAULT_TIMEOUT;
    struct process *process = start(sandbox, command, settings, timeout, false, error);
    if (!process)
        return NULL;
    process_close_input(process);
    if (process_wait(process, now() + timeout + GUEST_GRACE_SECONDS, error)) {
        channel_close(&process->channel);
        return &process->result;
    }
    if (error->code == SBX_TIMEOUT)
        link_distrust(&sandbox->link, "did not keep a command's time-out", error);
    process_free(process);
    return NULL;
}

static bool read_setting(const char *setting, struct command_settings *settings, sbx_error *error)
{
    if (!starts_with(setting, "user=") || equal(setting, "user="))
        return fail(error, SBX_INVALID, "a command has no setting '%s'", setting);
    settings->user = setting + strlen("user=");
    return true;
}

sbx_result *sbx_exec_with(sbx_sandbox *sandbox, const sbx_command *command,
                          const char *const *settings, sbx_error *error)
{
    struct command_settings read = {0};
    for (; settings && *settings; settings++)
        if (!read_setting(*settings, &read, error))
            return NULL;
    return process_exec(sandbox, command, &read, error);
}

sbx_result *sbx_exec(sbx_sandbox *sandbox, const sbx_command *command, sbx_error *error)
{
    return sbx_exec_with(sandbox, command, NULL, error);
}

void sbx_result_free(sbx_result *result)
{
    _Static_assert(offsetof(struct process, result) == 0, "a result stands for its process");
    process_free((struct process *)result);
}
