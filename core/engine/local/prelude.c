#include "engine/local/prelude.h"

#include "base/program.h"
#include "engine/local/mounts.h"
#include "engine/local/syscalls.h"
#include "engine/local/users.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define HOSTNAME "sandbox"
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

#define NAMESPACES                                                                                 \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWUTS)

/*
 * Only a process outside a user namespace can give it many ids, so the child waits for its maker.
 * True in the child. False with errno set in the maker, which otherwise exits.
 */
static bool move_to_new_namespaces(int report)
{
    scoped_pair int mapped[2] = {-1, -1};
    if (pipe(mapped) != 0)
        return false;
    pid_t child = (pid_t)syscall(SYS_clone, NAMESPACES | CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        close_fd(&mapped[1]);
        if (read(mapped[0], &(char){0}, 1) != 1)
            _exit(127);
        return setsid() > 0;
    }
    if (child > 0 && write(report, &child, sizeof child) > 0 && users_map(child) &&
        write(mapped[1], "", 1) == 1)
        _exit(0);
    return false;
}

static bool start_loopback(void)
{
    scoped_fd int fd = socket(AF_INET, SOCK_DGRAM, 0);
    return ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
}

static bool open_low_ports(void)
{
    sbx_error in_errno;
    return path_write("/proc/sys/net/ipv4/ip_unprivileged_port_start", bytes_of("0"), &in_errno);
}

static void add_variable(const char *setting)
{
    if (setting && *setting != '=' && strchr(setting, '='))
        putenv((char *)setting);
}

static void set_environment(const struct jail_plan *plan)
{
    clearenv();
    add_variable("PATH=" USUAL_PATH);
    add_variable("HOSTNAME=" HOSTNAME);
    const cJSON *setting;
    cJSON_ArrayForEach (setting, plan->image->env)
        add_variable(cJSON_GetStringValue(setting));
    for (const char *const *given = plan->options->env; given && *given; given++)
        add_variable(*given);
}

const char *jail_prelude(const void *context)
{
    const struct jail_plan *plan = context;
    if (!users_enter(plan->local) || !move_to_new_namespaces(plan->report))
        return "cannot make a user namespace";
    if (!cgroups_enter(&plan->local->cgroups, plan->name))
        return "cannot enter a cgroup";
    if (unshare(CLONE_NEWCGROUP) != 0 || sethostname(HOSTNAME, strlen(HOSTNAME)) != 0)
        return "cannot set up its namespaces";
    if (!start_loopback())
        return "cannot start its loopback";
    if (opens_low_ports(plan->settings) && !open_low_ports())
        return "cannot open the ports below 1024";
    const char *failed = mounts_enter(plan);
    if (failed)
        return failed;
    set_environment(plan);
    return syscall_filter_apply(&plan->local->syscall_filter) ? NULL : "cannot filter system calls";
}
