#include "guest/tunnel.h"

#include "wire/network.h"

#include <errno.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

/* The program may have given up while the host was deciding. */
#define SECONDS_TO_EXPECT 10

static struct listener {
    int fd;
    uint16_t port; /* 0 until it is open */
} listeners[LISTENER_COUNT];

/* Each event of a stream goes out as it comes. A listener's connections inherit this. */
static int open_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM | TUNNEL_SOCKET_FLAGS, 0);
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

int tunnel_open_listener(uint32_t address, uint16_t *port)
{
    struct sockaddr_in own = {AF_INET, 0, {htonl(address)}};
    scoped_fd int fd = open_socket();
    if (fd < 0 || bind(fd, (void *)&own, sizeof own) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (void *)&own, &(socklen_t){sizeof own}) != 0)
        return -1;
    *port = ntohs(own.sin_port);
    return take_fd(&fd);
}

static struct listener *take_listener(struct fields *request)
{
    return &listeners[take_number(request) % LISTENER_COUNT];
}

void tunnel_listen(uint32_t channel, struct fields *request)
{
    struct listener *listener = take_listener(request);
    if (!listener->port)
        listener->fd = tunnel_open_listener(INADDR_LOOPBACK, &listener->port);
    if (listener->port) {
        flow_send_number(&(struct flow){.channel = channel, .out = &to_host}, FRAME_DONE,
                         listener->port);
        return;
    }
    sbx_error error;
    error_set_errno(&error, "cannot listen on the sandbox's loopback");
    answer(channel, &error);
}

struct tunnel {
    struct job job;
    enum {
        ACCEPTING,
        CONNECTING,
        EXPECTED,
        OPEN,
    } state;
    int listener; /* while accepting */
    uint64_t key; /* while expected */
    int fd;
    struct buffer unsent; /* from the host */
    bool host_is_done;
    bool told_peer; /* that the host is done */
    bool peer_is_done;
};

/* Opening. These and the next are false with errno set. */

static void become_open(struct tunnel *self, int fd)
{
    self->state = OPEN;
    self->fd = fd;
    flow_send(&self->job.flow, FRAME_DATA, bytes_of(""));
}

static bool take_connection(struct tunnel *self)
{
    int fd = accept4(self->listener, NULL, NULL, TUNNEL_SOCKET_FLAGS);
    if (fd >= 0)
        become_open(self, fd);
    return fd >= 0 || errno == EAGAIN || errno == ECONNABORTED;
}

static bool finish_connecting(struct tunnel *self)
{
    int cause = 0;
    getsockopt(self->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    if (cause == 0)
        become_open(self, self->fd);
    errno = cause;
    return cause == 0;
}

/* Carrying */

static void receive(struct job *job, const struct frame *frame)
{
    struct tunnel *self = (struct tunnel *)job;
    if (frame->type == FRAME_RESET) {
        /* What fits still goes out, such as a server's reason. The rest must not keep it open. */
        (void)!write(self->fd, buffer_text(&self->unsent), buffer_size(&self->unsent));
        reset_when_closed(self->fd);
        job->answered = true;
        return;
    }
    buffer_append(&self->unsent, frame->payload);
    flow_consume(&job->flow, FRAME_HEADER_SIZE);
    self->host_is_done |= frame->type == FRAME_DONE;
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
    flow_consume(&self->job.flow, buffer_consume(&self->unsent, (size_t)count).size);
    self->told_peer = self->host_is_done && buffer_size(&self->unsent) == 0;
    return !self->told_peer || shutdown(self->fd, SHUT_WR) == 0;
}

static bool wants_input(const struct tunnel *self)
{
    return job_may_send(&self->job) && !self->peer_is_done;
}

/* What the host sent is still delivered after it has closed the channel. */
static bool has_output(const struct tunnel *self)
{
    return self->state == OPEN && !self->job.answered &&
           (buffer_size(&self->unsent) > 0 || self->host_is_done != self->told_peer);
}

static bool take_event(struct tunnel *self)
{
    if (self->state == EXPECTED) {
        errno = ETIMEDOUT;
        return now() < self->job.wake_at;
    }
    if (!self->job.watches[0].revents)
        return true;
    if (self->state == ACCEPTING)
        return take_connection(self);
    return self->state == CONNECTING ? finish_connecting(self) : carry_to_host(self);
}

static void break_off(struct tunnel *self)
{
    sbx_error error;
    error_set_errno(&error, "the connection is broken");
    job_failed(&self->job, &error);
}

static void advance(struct job *job)
{
    struct tunnel *self = (struct tunnel *)job;
    if ((wants_input(self) && !take_event(self)) || (has_output(self) && !carry_to_peer(self)))
        break_off(self);
    if (self->state != EXPECTED || job->answered)
        job->wake_at = INFINITY;
    int source = self->state == ACCEPTING ? self->listener : self->fd;
    short event = self->state == CONNECTING ? POLLOUT : POLLIN;
    job->watches[0] = (struct pollfd){wants_input(self) ? source : -1, event, 0};
    job->watches[1] = (struct pollfd){has_output(self) ? self->fd : -1, POLLOUT, 0};
}

static void free_tunnel(struct job *job)
{
    struct tunnel *self = (struct tunnel *)job;
    close_fd(&self->fd);
    buffer_free(&self->unsent);
}

static const struct job_ops tunnel_ops = {receive, advance, free_tunnel};

/* Requests */

static struct tunnel *new_tunnel(uint32_t channel)
{
    struct tunnel *self = job_new(sizeof *self, &tunnel_ops, channel);
    self->fd = -1;
    return self;
}

void tunnel_accept(uint32_t channel, struct fields *request)
{
    const struct listener *listener = take_listener(request);
    struct tunnel *self = new_tunnel(channel);
    self->state = ACCEPTING;
    self->listener = listener->port ? listener->fd : -1;
}

void tunnel_connect(uint32_t channel, uint32_t address, uint16_t port)
{
    const struct sockaddr_in service = {AF_INET, htons(port), {htonl(address)}};
    struct tunnel *self = new_tunnel(channel);
    self->state = CONNECTING;
    self->fd = open_socket();
    if (self->fd < 0 ||
        (connect(self->fd, (const void *)&service, sizeof service) != 0 && errno != EINPROGRESS))
        break_off(self);
}

void tunnel_expect(uint32_t channel, uint64_t key)
{
    struct tunnel *self = new_tunnel(channel);
    self->state = EXPECTED;
    self->key = key;
    self->job.wake_at = now() + SECONDS_TO_EXPECT;
}

void tunnel_deliver(uint64_t key, int fd)
{
    struct job *job;
    LIST_FOREACH (job, &jobs, link) {
        struct tunnel *self = (struct tunnel *)job;
        if (job->ops == &tunnel_ops && self->state == EXPECTED && self->key == key &&
            job_may_send(job)) {
            become_open(self, fd);
            job->wake_at = 0;
            return;
        }
    }
    close(fd);
}
