#include "sandbox/tunnel.h"

#include "wire/message.h"

#include <stdlib.h>

struct tunnel {
    struct channel channel;
    struct buffer unread;
    bool connected;
    bool peer_is_done;
    bool broken;
};

bool sandbox_listen(sbx_sandbox *sandbox, unsigned listener, uint16_t *port, sbx_error *error)
{
    scoped_buffer struct buffer request = {0};
    scoped_channel struct channel channel;
    struct frame frame;
    put_number(&request, listener);
    if (!channel_open(&channel, &sandbox->link, FRAME_LISTEN, &request, error) ||
        !channel_receive(&channel, &frame, error))
        return false;
    *port = (uint16_t)take_number(&(struct fields){.rest = frame.payload});
    return *port != 0 || link_distrust(&sandbox->link, "named no port", error);
}

static void take_frames(struct tunnel *self)
{
    struct frame frame;
    while (buffer_size(&self->unread) < FLOW_WINDOW && channel_poll(&self->channel, &frame)) {
        if (frame.type == FRAME_DATA)
            buffer_append(&self->unread, frame.payload);
        self->connected |= frame.type != FRAME_FAILED;
        self->peer_is_done |= frame.type == FRAME_DONE;
        self->broken |= frame.type == FRAME_FAILED;
    }
}

static bool blame_peer(sbx_code code, const char *what, sbx_error *error)
{
    error_set(error, code, "the connection %s", what);
    error->blame = SBX_BLAME_MODEL;
    return false;
}

static bool check_whole(const struct tunnel *self, sbx_error *error)
{
    return !self->broken || blame_peer(SBX_NETWORK, "is broken", error);
}

static bool await_guest(struct tunnel *self, double deadline, sbx_error *error)
{
    if (!check_whole(self, error))
        return false;
    if (!channel_wait(&self->channel, deadline, error))
        return error->code == SBX_TIMEOUT && blame_peer(SBX_TIMEOUT, "timed out", error);
    take_frames(self);
    return buffer_check(&self->unread, error);
}

static struct tunnel *open_tunnel(sbx_sandbox *sandbox, enum frame_type type,
                                  const struct buffer *request, sbx_error *error)
{
    struct tunnel *self = allocate(sizeof *self, error);
    if (self && channel_open(&self->channel, &sandbox->link, type, request, error))
        return self;
    tunnel_free(self);
    return NULL;
}

/* Frees the tunnel if it fails. */
static struct tunnel *await_connection(struct tunnel *self, sbx_error *error)
{
    while (self && !self->connected) {
        if (!await_guest(self, INFINITY, error)) {
            tunnel_free(self);
            return NULL;
        }
    }
    return self;
}

struct tunnel *tunnel_accept(sbx_sandbox *sandbox, unsigned listener, sbx_error *error)
{
    scoped_buffer struct buffer request = {0};
    put_number(&request, listener);
    return await_connection(open_tunnel(sandbox, FRAME_ACCEPT, &request, error), error);
}

struct tunnel *tunnel_to_router(sbx_sandbox *sandbox, sbx_error *error)
{
    return open_tunnel(sandbox, FRAME_ROUTE, &(struct buffer){0}, error);
}

struct tunnel *tunnel_admit(sbx_sandbox *sandbox, sbx_bytes first_packet, sbx_error *error)
{
    scoped_buffer struct buffer request = {0};
    buffer_append(&request, first_packet);
    return await_connection(open_tunnel(sandbox, FRAME_ADMIT, &request, error), error);
}

struct tunnel *tunnel_connect(sbx_sandbox *sandbox, uint16_t port, sbx_error *error)
{
    scoped_buffer struct buffer request = {0};
    put_number(&request, port);
    return await_connection(open_tunnel(sandbox, FRAME_CONNECT, &request, error), error);
}

struct tunnel *tunnel_to_terminal(sbx_sandbox *sandbox, uint32_t *number, sbx_error *error)
{
    struct tunnel *self = open_tunnel(sandbox, FRAME_TERMINAL, &(struct buffer){0}, error);
    struct frame frame;
    if (self && channel_receive(&self->channel, &frame, error)) {
        *number = (uint32_t)take_number(&(struct fields){.rest = frame.payload});
        return self;
    }
    tunnel_free(self);
    return NULL;
}

void tunnel_resize(struct tunnel *self, uint16_t rows, uint16_t columns)
{
    scoped_buffer struct buffer size = {0};
    put_number(&size, rows);
    put_number(&size, columns);
    channel_send(&self->channel, FRAME_RESIZE, buffer_bytes(&size));
}

bool tunnel_read(struct tunnel *self, double deadline, sbx_bytes *chunk, sbx_error *error)
{
    if (now() >= deadline)
        return blame_peer(SBX_TIMEOUT, "timed out", error);
    deadline = channel_deadline(&self->channel, deadline);
    take_frames(self);
    while (buffer_size(&self->unread) == 0 && !self->peer_is_done)
        if (!await_guest(self, deadline, error))
            return false;
    *chunk = buffer_consume(&self->unread, FRAME_MAX_DATA);
    chunk->data = chunk->size ? chunk->data : NULL;
    return true;
}

bool tunnel_write(struct tunnel *self, sbx_bytes bytes, double deadline, sbx_error *error)
{
    deadline = channel_deadline(&self->channel, deadline);
    take_frames(self);
    channel_send_data(&self->channel, bytes);
    while (flow_is_blocked(&self->channel.flow))
        if (!await_guest(self, deadline, error))
            return false;
    return check_whole(self, error);
}

void tunnel_finish(struct tunnel *self)
{
    channel_send(&self->channel, FRAME_DONE, bytes_of(""));
}

void tunnel_reset(struct tunnel *self)
{
    channel_send(&self->channel, FRAME_RESET, bytes_of(""));
}

void tunnel_free(struct tunnel *self)
{
    if (!self)
        return;
    channel_close(&self->channel);
    buffer_free(&self->unread);
    free(self);
}
