#include "launcher/launcher.h"

#include "base/file.h"
#include "base/path.h"
#include "launcher/prelude.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define NAMESPACES                                                                                 \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWUTS)

/* All but the last. With a map like the machine's own, pam_loginuid would refuse cron and sshd. */
#define MOST_IDS (UINT32_MAX - 1)

#define EXIT_FAILED 127

static struct buffer uid_map, gid_map;

/* Maps each id that we have to itself. */
static bool read_map(const char *path, struct buffer *map)
{
    scoped_buffer struct buffer ours = {0};
    sbx_error in_errno;
    if (!file_read(path, MIB, &ours, &in_errno))
        return false;
    for (char *rest = ours.memory; strchr(rest, '\n'); rest++) {
        unsigned long first = strtoul(rest, &rest, 10);
        (void)!strtoul(rest, &rest, 10);
        size_t count = smaller(strtoul(rest, &rest, 10), MOST_IDS);
        buffer_printf(map, "%lu %lu %zu\n", first, first, count);
    }
    return !map->failed;
}

/* Only a process outside a user namespace can give it many ids. */
static bool write_map(pid_t pid, const char *file, const struct buffer *map)
{
    sbx_error in_errno;
    return path_write(path_of("/proc/%d/%s", pid, file).text, buffer_bytes(map), &in_errno);
}

static bool read_text(int fd, struct buffer *text)
{
    ssize_t count = lseek(fd, 0, SEEK_SET);
    while (count >= 0 && (count = buffer_read(text, fd, 16 * KIB)) > 0)
        continue;
    return count == 0;
}

/* Returns only if it fails. */
static const char *follow_plan(int fd)
{
    static struct buffer text;
    bool has_text = read_text(fd, &text);
    struct fields fields = {.rest = buffer_bytes(&text)};
    const struct plan plan = take_plan(&fields);
    return has_text && !fields.malformed ? prelude_finish(&plan) : "cannot read its plan";
}

static _Noreturn void become_guest(const int *fds)
{
    close(HELPER_CHANNEL);
    dup2(fds[ORDER_STREAM], STDIN_FILENO);
    dup2(fds[ORDER_STREAM], STDOUT_FILENO);
    dup2(fds[ORDER_COMPLAINTS], STDERR_FILENO);
    fcntl(STDIN_FILENO, F_SETFL, 0);
    fcntl(STDERR_FILENO, F_SETFL, 0);
    const char *failed = prelude_begin();
    int cause = errno;
    /* Even after a failure, since the launcher may still be giving us our ids. */
    if (read(fds[ORDER_REPORT], &(char){0}, 1) != 1)
        _exit(EXIT_FAILED);
    errno = cause;
    if (!failed)
        failed = follow_plan(fds[ORDER_PLAN]);
    dprintf(STDERR_FILENO, "%s: %s\n", failed, strerror(errno));
    _exit(EXIT_FAILED);
}

static pid_t start_sandbox(const int *fds)
{
    /* The child is the host's, which can thus wait for it. */
    pid_t child = (pid_t)syscall(SYS_clone, NAMESPACES | CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        become_guest(fds);
    if (child > 0 && write_map(child, "uid_map", &uid_map) && write_map(child, "gid_map", &gid_map))
        return child;
    dprintf(fds[ORDER_COMPLAINTS], "cannot make a user namespace: %s\n", strerror(errno));
    if (child > 0)
        kill(child, SIGKILL);
    return child;
}

/* False once the host has gone. */
static bool receive_order(int fds[ORDER_DESCRIPTORS])
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(ORDER_DESCRIPTORS * sizeof *fds)];
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    if (recvmsg(HELPER_CHANNEL, &message, MSG_CMSG_CLOEXEC) != 1)
        return false;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights)
        memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    return rights != NULL;
}

void launcher_serve(void)
{
    if (!read_map("/proc/self/uid_map", &uid_map) || !read_map("/proc/self/gid_map", &gid_map) ||
        write(HELPER_CHANNEL, "\n", 1) != 1) {
        dprintf(STDERR_FILENO, "cannot make a user namespace: %s\n", strerror(errno));
        _exit(EXIT_FAILED);
    }
    for (;;) {
        int fds[ORDER_DESCRIPTORS] = {-1, -1, -1, -1};
        if (!receive_order(fds))
            _exit(0);
        pid_t child = start_sandbox(fds);
        if (child > 0)
            send(fds[ORDER_REPORT], &child, sizeof child, MSG_NOSIGNAL);
        for (size_t i = 0; i < COUNT(fds); i++)
            close_fd(&fds[i]);
    }
}
