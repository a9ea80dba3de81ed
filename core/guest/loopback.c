#include "guest/loopback.h"

#include "guest/filter.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define LOOPBACK_INDEX 1

/* Nothing answers for an address elsewhere, so connecting fails after 7 seconds and not 127. */
#define SYN_RETRIES 2

/* IPv6 is refused because bind(2) to a link-local address moves a socket to another device. */
static const struct sock_filter rules[] = {
    IF_EQUAL(SYS_io_uring_setup, 1), /* a ring makes sockets with no system call */
    REFUSE(ENOSYS),

    IF_EQUAL(SYS_setsockopt, 9), /* the kernel would announce a group that is joined */
    LOAD_ARGUMENT(1),
    IF_EQUAL(IPPROTO_IP, 6), /* or else it is allowed */
    LOAD_ARGUMENT(2),
    IF_OTHER(IP_ADD_MEMBERSHIP, 3), /* or else it is refused, as are the next three */
    IF_OTHER(IP_ADD_SOURCE_MEMBERSHIP, 2),
    IF_OTHER(MCAST_JOIN_GROUP, 1),
    IF_EQUAL(MCAST_JOIN_SOURCE_GROUP, 1),
    REFUSE(ENODEV),
    ALLOW,

    IF_EQUAL(SYS_socket, 3),
    LOAD_ARGUMENT(0),
    IF_EQUAL(AF_INET, 4), /* or else its family is judged below, as a pair's is */
    ASK_GUEST,
    IF_OTHER(SYS_socketpair, 1),
    ALLOW,
    LOAD_ARGUMENT(0),
    IF_EQUAL(AF_UNIX, 1),
    ALLOW,
    IF_EQUAL(AF_NETLINK, 1),
    ALLOW,
    REFUSE(EAFNOSUPPORT),
};

static int requests = -1;
static sem_t filter_is_added;

static bool set_option(int fd, int name, int value)
{
    return setsockopt(fd, SOL_SOCKET, name, &value, sizeof value) == 0;
}

/* A datagram can name a device of its own (IP_PKTINFO), so none may pass in either direction. */
static bool silence(int fd)
{
    struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
    const struct sock_fprog program = {1, &drop};
    /* It takes effect, though it complains that the socket has no peer. */
    shutdown(fd, SHUT_WR);
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) == 0 &&
           set_option(fd, SO_LOCK_FILTER, 1);
}

static bool shorten_connecting(int fd)
{
    return setsockopt(fd, IPPROTO_TCP, TCP_SYNCNT, &(int){SYN_RETRIES}, sizeof(int)) == 0;
}

/* -1 with errno set. */
static int make_socket(int type, int protocol)
{
    int kind = type & ~(SOCK_CLOEXEC | SOCK_NONBLOCK);
    bool is_tcp = kind == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP);
    bool is_udp = kind == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP);
    errno = EPROTONOSUPPORT;
    scoped_fd int fd = is_tcp || is_udp ? socket(AF_INET, type | SOCK_CLOEXEC, protocol) : -1;
    bool confined = fd >= 0 && set_option(fd, SO_BINDTOIFINDEX, LOOPBACK_INDEX) &&
                    (is_tcp ? shorten_connecting(fd) : silence(fd));
    return confined ? take_fd(&fd) : -1;
}

static void grant(const struct seccomp_notif *request)
{
    int type = (int)request->data.args[1];
    scoped_fd int fd = make_socket(type, (int)request->data.args[2]);
    struct seccomp_notif_addfd gift = {
        .id = request->id,
        .flags = SECCOMP_ADDFD_FLAG_SEND,
        .srcfd = (unsigned)fd,
        .newfd_flags = type & SOCK_CLOEXEC ? O_CLOEXEC : 0,
    };
    if (fd < 0 || ioctl(requests, SECCOMP_IOCTL_NOTIF_ADDFD, &gift) < 0)
        ioctl(requests, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){.id = request->id, .error = -errno});
}

static void *serve(void *unused)
{
    sem_wait(&filter_is_added);
    while (requests >= 0) {
        struct seccomp_notif request = {0};
        if (ioctl(requests, SECCOMP_IOCTL_NOTIF_RECV, &request) == 0)
            grant(&request);
    }
    return NULL;
}

static bool new_sockets_are_confined(void)
{
    scoped_fd int stream = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    scoped_fd int datagrams = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const struct sockaddr_in here = {AF_INET, htons(9), {htonl(INADDR_LOOPBACK)}};
    return stream >= 0 && !set_option(stream, SO_BINDTOIFINDEX, 0) && errno == EPERM &&
           sendto(datagrams, "", 1, 0, (const void *)&here, sizeof here) < 0 && errno == EPIPE;
}

/* The thread comes first, so that it alone is free of the filter. */
static bool confine(void)
{
    pthread_t server;
    if (sem_init(&filter_is_added, 0, 0) != 0 || pthread_create(&server, NULL, serve, NULL) != 0)
        return false;
    requests = filter_add(rules, COUNT(rules), SECCOMP_FILTER_FLAG_NEW_LISTENER);
    sem_post(&filter_is_added);
    return requests >= 0 && new_sockets_are_confined();
}

/* A filter cannot be taken back, so a child tries it first. */
bool loopback_confine(void)
{
    pid_t trial = fork();
    if (trial == 0)
        _exit(!confine());
    int status;
    return trial > 0 && waitpid(trial, &status, 0) == trial && status == 0 && confine();
}
