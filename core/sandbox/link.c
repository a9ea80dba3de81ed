#include "sandbox/link.h"

#include "wire/message.h"

#define SECONDS_BETWEEN_HEARTBEATS 30
#define SECONDS_BETWEEN_TICKS 0.05

void link_break(struct link *link, const sbx_error *cause)
{
    if (link->failure.code != SBX_OK)
        return;
    link->failure = *cause;
    condition_signal(&link->broken);
    struct channel *channel;
    LIST_FOREACH (channel, &link->channels, in_link)
        condition_signal(&channel->changed);
}

bool link_check(const struct link *link, sbx_error *error)
{
    if (link->failure.code != SBX_OK)
        *error = link->failure;
    return link->failure.code == SBX_OK;
}

bool link_distrust(struct link *link, const char *offence, sbx_error *error)
{
    error_set(error, SBX_SANDBOX_LOST, "the sandbox is lost: its guest %s", offence);
    link_break(link, error);
    return false;
}

/* The two pumps */

static bool deliver(struct link *link, const struct frame *frame)
{
    struct channel *channel;
    LIST_FOREACH (channel, &link->channels, in_link)
        if (channel->flow.channel == frame->channel)
            break;
    if (frame->type != FRAME_CREDIT && !frame_is_flow_controlled(frame))
        return false;
    if (!channel)
        return true;
    if (!flow_receive(&channel->flow, frame))
        return false;
    if (frame->type == FRAME_CREDIT)
        condition_signal(&link->has_outgoing);
    else
        frame_put(&channel->inbox, frame);
    if (frame->type == FRAME_DONE)
        channel->ticking = false;
    condition_signal(&channel->changed);
    return !channel->inbox.failed;
}

static bool deliver_all(struct link *link)
{
    struct frame frame;
    enum frame_status status;
    while ((status = frame_take(&link->incoming, FRAME_MAX_DATA, &frame)) == FRAME_TAKEN)
        if (!deliver(link, &frame))
            return false;
    return status == FRAME_INCOMPLETE;
}

static void note_stream_end(struct link *link)
{
    link->stream_ended = true;
    condition_signal(&link->broken);
}

static void pump_in(void *argument)
{
    struct link *link = argument;
    sbx_error error;
    while (link->engine->ops->read(link->instance, &link->incoming, &error)) {
        if (!deliver_all(link)) {
            link_distrust(link, "sent a frame that breaks the protocol", &error);
            return;
        }
        /* A guest that never stops talking must not keep the thread. */
        if (!loop_sleep(link->engine->loop, 0, &error))
            break;
    }
    note_stream_end(link);
}

static bool send_outgoing(struct link *link, sbx_error *error)
{
    /* Others go on appending while this waits for the socket. */
    scoped_buffer struct buffer sending = link->outgoing;
    link->outgoing = (struct buffer){0};
    return buffer_check(&sending, error) &&
           link->engine->ops->write(link->instance, buffer_bytes(&sending), error);
}

/* Queues the ticks that are due, and returns the seconds until the next. */
static double tick(struct link *link)
{
    double time = loop_attentive_time(link->engine->loop);
    double next = INFINITY;
    struct channel *channel;
    LIST_FOREACH (channel, &link->channels, in_link) {
        if (!channel->ticking)
            continue;
        double passed = time - channel->ticked_at;
        if (passed >= SECONDS_BETWEEN_TICKS) {
            flow_send_number(&channel->flow, FRAME_TICK, (uint64_t)(passed * 1e6));
            channel->ticked_at = time;
        }
        next = fmin(next, channel->ticked_at + SECONDS_BETWEEN_TICKS - time);
    }
    return next;
}

static bool await_outgoing(struct link *link, sbx_error *error)
{
    for (double heartbeat_at = now() + SECONDS_BETWEEN_HEARTBEATS; now() < heartbeat_at;) {
        double deadline = fmin(heartbeat_at, now() + tick(link));
        if (buffer_size(&link->outgoing) > 0 || link->outgoing.failed)
            return true;
        if (!condition_wait(link->engine->loop, &link->has_outgoing, deadline, error) &&
            error->code != SBX_TIMEOUT)
            return false;
    }
    frame_put(&link->outgoing, &(struct frame){.type = FRAME_HEARTBEAT});
    return true;
}

static void pump_out(void *argument)
{
    struct link *link = argument;
    sbx_error error;
    while (await_outgoing(link, &error))
        if (!send_outgoing(link, &error))
            break;
    note_stream_end(link);
}

bool link_start(struct link *link, sbx_error *error)
{
    return group_start(&link->pumps, pump_in, link, error) &&
           group_start(&link->pumps, pump_out, link, error);
}

void link_free(struct link *link)
{
    buffer_free(&link->incoming);
    buffer_free(&link->outgoing);
}

/* Channels */

bool channel_open(struct channel *channel, struct link *link, enum frame_type request,
                  const struct buffer *payload, sbx_error *error)
{
    *channel = (struct channel){0};
    if (!link_check(link, error) || !buffer_check(payload, error))
        return false;
    if (buffer_size(payload) > FRAME_MAX_REQUEST)
        return fail(error, SBX_INVALID, "the arguments come to more than %zu bytes",
                    FRAME_MAX_REQUEST);
    channel->link = link;
    channel->flow = (struct flow){.channel = ++link->last_channel, .out = &link->outgoing};
    LIST_INSERT_HEAD(&link->channels, channel, in_link);
    channel_send(channel, request, buffer_bytes(payload));
    return true;
}

void channel_send(struct channel *channel, enum frame_type type, sbx_bytes payload)
{
    flow_send(&channel->flow, type, payload);
    condition_signal(&channel->link->has_outgoing);
}

void channel_send_number(struct channel *channel, enum frame_type type, uint64_t number)
{
    flow_send_number(&channel->flow, type, number);
    condition_signal(&channel->link->has_outgoing);
}

void channel_send_data(struct channel *channel, sbx_bytes data)
{
    flow_send_data(&channel->flow, FRAME_DATA, data);
    condition_signal(&channel->link->has_outgoing);
}

void channel_start_ticking(struct channel *channel)
{
    channel->ticking = true;
    channel->ticked_at = loop_attentive_time(channel->link->engine->loop);
    condition_signal(&channel->link->has_outgoing);
}

double channel_deadline(const struct channel *channel, double deadline)
{
    return deadline - loop_time_busy(channel->link->engine->loop);
}

bool channel_is_overdue(const struct channel *channel, double deadline)
{
    return loop_attentive_time(channel->link->engine->loop) >= deadline;
}

bool channel_wait(struct channel *channel, double deadline, sbx_error *error)
{
    if (!link_check(channel->link, error))
        return false;
    sbx_loop *loop = channel->link->engine->loop;
    while (!condition_wait(loop, &channel->changed, deadline + loop_time_busy(loop), error))
        if (error->code != SBX_TIMEOUT || channel_is_overdue(channel, deadline))
            return false;
    return true;
}

bool channel_expect(struct channel *channel, sbx_error *error)
{
    return channel_wait(channel, channel_deadline(channel, now() + GUEST_GRACE_SECONDS), error) ||
           (error->code == SBX_TIMEOUT &&
            link_distrust(channel->link, "has stopped answering", error));
}

bool channel_poll(struct channel *channel, struct frame *frame)
{
    if (frame_take(&channel->inbox, FRAME_MAX_DATA, frame) != FRAME_TAKEN)
        return false;
    flow_consume(&channel->flow, frame_size(frame));
    if (buffer_size(&channel->link->outgoing) > 0)
        condition_signal(&channel->link->has_outgoing);
    return true;
}

/* A guest may report only what a sandbox's content can cause, and so cannot shift the blame. */
static bool relay_failure(const struct frame *frame, sbx_error *error)
{
    struct fields fields = {.rest = frame->payload};
    uint64_t code = take_number(&fields);
    bool of_content = code >= SBX_TIMEOUT && code <= SBX_DISK_FULL;
    error_set(error, of_content ? (sbx_code)code : SBX_SYSTEM, "%s", take_text(&fields));
    error->blame = SBX_BLAME_MODEL;
    return false;
}

bool channel_receive(struct channel *channel, struct frame *frame, sbx_error *error)
{
    while (!channel_poll(channel, frame))
        if (!channel_expect(channel, error))
            return false;
    return frame->type != FRAME_FAILED || relay_failure(frame, error);
}

bool channel_await_done(struct channel *channel, sbx_error *error)
{
    struct frame frame;
    return channel_receive(channel, &frame, error) &&
           (frame.type == FRAME_DONE ||
            link_distrust(channel->link, "answered out of turn", error));
}

void channel_close(struct channel *channel)
{
    if (!channel->link)
        return;
    channel_send(channel, FRAME_CLOSE, bytes_of(""));
    LIST_REMOVE(channel, in_link);
    buffer_free(&channel->inbox);
    buffer_free(&channel->flow.held);
    channel->link = NULL;
}
