#include "guest/tunnel.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

static int listener = -1;
static uint16_t port;

static bool open_listener(sbx_error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        error_set_errno(error, "cannot listen on the sandbox's loopback");
        close_fd(&listener);
        return false;
    }
    /* Each event of a stream goes out as it comes. Connections inherit this. */
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    port = ntohs(address.sin_port);
    return true;
}

void tunnel_listen(uint32_t channel)
{
    sbx_error error;
    if (listener < 0 && !open_listener(&error))
        answer(channel, &error);
    else
        flow_send_number(&(struct flow){.channel = channel, .out = &to_host}, FRAME_DONE, port);
}

struct tunnel {
    struct job job;
    int fd;
    struct buffer unsent; /* from the host */
    size_t owed;          /* the size of the frames that brought it */
    bool host_is_done;
    bool peer_is_done;
};

static void receive(struct job *job, const struct frame *frame)
{
    struct tunnel *self = (struct tunnel *)job;
    buffer_append(&self->unsent, frame->payload);
    self->owed += frame_size(frame);
    self->host_is_done |= frame->type == FRAME_DONE;
}

static bool take_connection(struct tunnel *self)
{
    self->fd = accept4(listener, NULL, NULL, SOCKET_FLAGS);
    if (self->fd < 0)
        return errno == EAGAIN || errno == ECONNABORTED;
    flow_send(&self->job.flow, FRAME_DATA, bytes_of(""));
    return true;
}

static bool carry_to_host(struct tunnel *self)
{
    char chunk[FRAME_MAX_DATA];
    ssize_t count = read(self->fd, chunk, sizeof chunk);
    if (count < 0)
        return errno == EAGAIN;
    self->peer_is_done = count == 0;
    flow_send(&self->job.flow, count ? FRAME_DATA : FRAME_DONE, (sbx_bytes){chunk, (size_t)count});
    return true;
}

static bool carry_to_peer(struct tunnel *self)
{
    ssize_t count = write(self->fd, buffer_text(&self->unsent), buffer_size(&self->unsent));
    if (count < 0)
        return errno == EAGAIN;
    buffer_consume(&self->unsent, (size_t)count);
    if (buffer_size(&self->unsent) > 0)
        return true;
    flow_consume(&self->job.flow, self->owed);
    self->owed = 0;
    return !self->host_is_done || shutdown(self->fd, SHUT_WR) == 0;
}

static bool wants_input(const struct tunnel *self)
{
    return job_may_send(&self->job) && !self->peer_is_done;
}

/* What the host sent is still delivered after it has closed the channel. */
static bool has_output(const struct tunnel *self)
{
    return self->fd >= 0 && self->owed > 0 && !self->job.answered;
}

static void advance(struct job *job)
{
    struct tunnel *self = (struct tunnel *)job;
    bool ok = true;
    if (job->watches[0].revents && wants_input(self))
        ok = self->fd < 0 ? take_connection(self) : carry_to_host(self);
    if (ok && has_output(self))
        ok = carry_to_peer(self);
    if (!ok) {
        sbx_error error;
        error_set_errno(&error, "the connection is broken");
        job_failed(job, &error);
    }
    int source = self->fd < 0 ? listener : self->fd;
    job->watches[0] = (struct pollfd){wants_input(self) ? source : -1, POLLIN, 0};
    job->watches[1] = (struct pollfd){has_output(self) ? self->fd : -1, POLLOUT, 0};
}

static void free_tunnel(struct job *job)
{
    struct tunnel *self = (struct tunnel *)job;
    close_fd(&self->fd);
    buffer_free(&self->unsent);
}

void tunnel_accept(uint32_t channel)
{
    static const struct job_ops ops = {receive, advance, free_tunnel};
    struct tunnel *self = job_new(sizeof *self, &ops, channel);
    self->fd = -1;
}
