#include "engine/local/orders.h"

#include "engine/local/helper.h"
#include "engine/local/users.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>

#define SECONDS_TO_ANSWER 60
#define SECONDS_TO_REMOVE 3600

static bool start_launcher(struct local *local, sbx_error *error)
{
    const struct path program = path_of("%s" GUEST_PROGRAM, local->guest_layer.text);
    struct helper launcher = {
        .program = {.argv = (const char *[]){program.text, GUEST_LAUNCHER, NULL},
                    .cwd = "/",
                    .fate = FATE_KILLED,
                    .prepare = users_prepare,
                    .context = local},
        .seconds_to_start = SECONDS_TO_ANSWER,
        .failure_code = SBX_NO_ENGINE,
        .failure = "the launcher of sandboxes cannot start",
    };
    if (!helper_start(local->engine.loop, &launcher, error))
        return false;
    local->launcher = launcher.pid;
    local->orders = launcher.channel;
    return true;
}

void orders_close(struct local *local)
{
    if (local->launcher <= 0)
        return;
    pid_t launcher = local->launcher;
    local->launcher = 0;
    close_fd(&local->orders);
    program_stop(local->engine.loop, launcher);
}

/* False with errno set. */
static bool try_to_send(int channel, char order, const int *fds, size_t count)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(ORDER_DESCRIPTORS * sizeof *fds)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&order, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(count * sizeof *fds)};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof *fds),
                               .cmsg_level = SOL_SOCKET,
                               .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), fds, count * sizeof *fds);
    return sendmsg(channel, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

static bool send_in_turn(struct local *local, char order, const int *fds, size_t count,
                         sbx_error *error)
{
    /* It says nothing after its greeting, so anything but a wait shows that it was killed. */
    if (local->launcher > 0 &&
        (recv(local->orders, &(char){0}, 1, MSG_DONTWAIT) >= 0 || errno != EAGAIN))
        orders_close(local);
    if (local->launcher <= 0 && !start_launcher(local, error))
        return false;
    while (!try_to_send(local->orders, order, fds, count)) {
        if (errno != EAGAIN)
            return fail_errno(error, "cannot reach the launcher of sandboxes");
        if (!loop_wait_fd(local->engine.loop, local->orders, EV_WRITE, now() + SECONDS_TO_ANSWER,
                          error))
            return false;
    }
    return true;
}

bool order_send(struct local *local, enum order order, const int *fds, size_t count,
                sbx_error *error)
{
    if (!mutex_lock(local->engine.loop, &local->ordering, error))
        return false;
    bool sent = send_in_turn(local, (char)order, fds, count, error);
    mutex_unlock(&local->ordering);
    return sent;
}

pid_t order_await(struct local *local, int report)
{
    sbx_loop *loop = local->engine.loop;
    double deadline = loop_attentive_time(loop) + SECONDS_TO_ANSWER;
    pid_t pid = 0;
    loop_shield(loop);
    while (recv(report, &pid, sizeof pid, MSG_DONTWAIT) < 0 && errno == EAGAIN &&
           loop_attentive_time(loop) < deadline)
        loop_wait_fd(loop, report, EV_READ, deadline + loop_time_busy(loop), &(sbx_error){0});
    loop_unshield(loop);
    return pid;
}

static bool try_removal(struct local *local, const char *folder, sbx_error *error)
{
    scoped_fd int text = file_in_memory(bytes_of(folder));
    scoped_pair int report[2] = {-1, -1};
    if (text < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, report) != 0 ||
        !order_send(local, ORDER_REMOVAL, (int[]){report[1], text}, 2, error))
        return false;
    close_fd(&report[1]);
    close_fd(&text);
    pid_t remover = order_await(local, report[0]);
    close_fd(&report[0]);
    int code = -1;
    if (remover > 0 && !program_await(local->engine.loop, remover, SECONDS_TO_REMOVE, &code, error))
        program_stop(local->engine.loop, remover);
    return code == 0;
}

bool order_removal(struct local *local, const char *folder, sbx_error *error)
{
    loop_shield(local->engine.loop);
    bool removed = try_removal(local, folder, error);
    loop_unshield(local->engine.loop);
    return removed || users_remove_folder(local, folder, error);
}
