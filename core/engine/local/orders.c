#include "engine/local/orders.h"

#include "engine/guest.h"
#include "engine/local/helper.h"
#include "engine/local/users.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>

#define SECONDS_TO_ANSWER 60

static bool start(struct local *local, struct resident *resident, const char *mode,
                  sbx_error *error)
{
    struct path program = path_of("%s" GUEST_PROGRAM, local->guest_layer.text);
    sbx_bytes input = bytes_of("");
    /* A store that is mounted noexec still serves overlays. */
    if (access(program.text, X_OK) != 0) {
        program = path_of("/proc/self/fd/%d", STDIN_FILENO);
        input = (sbx_bytes){guest_program, guest_program_size};
    }
    struct helper helper = {
        .program = {.argv = (const char *[]){program.text, mode, NULL},
                    .input = input,
                    .cwd = local->run_folder.text,
                    .fate = FATE_KILLED,
                    .prepare = users_prepare,
                    .context = local},
        .seconds_to_start = SECONDS_TO_ANSWER,
        .failure_code = SBX_NO_ENGINE,
        .failure = "the local engine's helper cannot start",
    };
    if (!helper_start(local->engine.loop, &helper, error))
        return false;
    resident->pid = helper.pid;
    resident->channel = helper.channel;
    return true;
}

static void stop(struct local *local, struct resident *resident)
{
    pid_t pid = resident->pid;
    if (pid <= 0)
        return;
    resident->pid = 0;
    close_fd(&resident->channel);
    program_stop(local->engine.loop, pid);
}

void orders_close(struct local *local)
{
    stop(local, &local->launcher);
    stop(local, &local->folder_remover);
}

/* An order is too short to be sent in part. */
static bool send_in_turn(struct local *local, struct resident *resident, const char *mode,
                         const struct msghdr *order, sbx_error *error)
{
    bool is_new = false;
    while (resident->pid <= 0 ||
           sendmsg(resident->channel, order, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (resident->pid > 0 && errno == EAGAIN) {
            if (!loop_wait_fd(local->engine.loop, resident->channel, EV_WRITE,
                              now() + SECONDS_TO_ANSWER, error))
                return false;
        } else if (is_new || (resident->pid > 0 && errno != EPIPE && errno != ECONNRESET)) {
            return fail_errno(error, "cannot reach the local engine's helper");
        } else {
            stop(local, resident);
            if (!start(local, resident, mode, error))
                return false;
            is_new = true;
        }
    }
    return true;
}

static bool send_order(struct local *local, struct resident *resident, const char *mode,
                       const struct msghdr *order, sbx_error *error)
{
    if (!mutex_lock(local->engine.loop, &resident->ordering, error))
        return false;
    bool sent = send_in_turn(local, resident, mode, order, error);
    mutex_unlock(&resident->ordering);
    return sent;
}

bool order_sandbox(struct local *local, const int fds[ORDER_DESCRIPTORS], sbx_error *error)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(ORDER_DESCRIPTORS * sizeof *fds)] = {0};
    const struct msghdr order = {.msg_iov = &(struct iovec){&(char){0}, 1},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&order);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(ORDER_DESCRIPTORS * sizeof *fds),
                               .cmsg_level = SOL_SOCKET,
                               .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), fds, ORDER_DESCRIPTORS * sizeof *fds);
    return send_order(local, &local->launcher, GUEST_LAUNCHER, &order, error);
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

bool order_removal(struct local *local, const char *sandbox, sbx_error *error)
{
    struct path lines = path_of("%s\n" WORK_PREFIX "%s\n", sandbox, sandbox);
    const struct msghdr order = {.msg_iov = &(struct iovec){lines.text, strlen(lines.text)},
                                 .msg_iovlen = 1};
    loop_shield(local->engine.loop);
    bool sent = send_order(local, &local->folder_remover, GUEST_REMOVER, &order, error);
    loop_unshield(local->engine.loop);
    return sent;
}
