#include "engine/local/syscalls.h"

#include "base/file.h"
#include "base/path.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/socket.h>

/* fchmodat2, on every architecture. Later calls look unimplemented until someone has judged them.
 */
#define LAST_JUDGED 452

#define NEW_NAMESPACES                                                                             \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET)

static const char denied[] =
    /* Namespaces and mounts. */
    " fsconfig fsmount fsopen fspick mount mount_setattr move_mount open_by_handle_at"
    " open_tree pivot_root setdomainname sethostname setns umount umount2 unshare"
    /* The machine as a whole. */
    " acct clock_settime create_module delete_module finit_module get_kernel_syms init_module"
    " ioperm iopl kexec_file_load kexec_load lookup_dcookie nfsservctl query_module quotactl"
    " quotactl_fd reboot settimeofday stime swapoff swapon sysfs _sysctl syslog uselib ustat "
    "vhangup"
    /* Parts of the kernel that exploits favour, or that namespaces do not divide. */
    " add_key bpf fanotify_init get_mempolicy io_uring_enter io_uring_register io_uring_setup kcmp"
    " keyctl mbind migrate_pages move_pages perf_event_open pidfd_getfd process_madvise request_key"
    " set_mempolicy set_mempolicy_home_node userfaultfd ";

/* No filter can read clone3's flags. C libraries fall back on clone where it is unimplemented. */
static const char judged_by_arguments[] = " clone clone3 personality socket socketpair ";

static bool is_among(const char *names, const char *name)
{
    return strstr(names, path_of(" %s ", name).text) != NULL;
}

static bool add_plain_rules(scmp_filter_ctx filter)
{
    int failure = 0;
    for (int number = 0; !failure && number <= LAST_JUDGED; number++) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        if (name && !is_among(judged_by_arguments, name))
            failure = seccomp_rule_add(
                filter, is_among(denied, name) ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_ALLOW, number, 0);
        free(name);
    }
    return !failure;
}

static bool allow_with(scmp_filter_ctx filter, int call, uint32_t mask, uint32_t first_argument)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1,
                            SCMP_A0(SCMP_CMP_MASKED_EQ, mask, first_argument)) == 0;
}

static bool add_rules_on_arguments(scmp_filter_ctx filter)
{
    static const uint32_t families[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK};
    const uint32_t harmless_personas = PER_LINUX32 | UNAME26;
    for (size_t i = 0; i < COUNT(families); i++)
        if (!allow_with(filter, SCMP_SYS(socket), UINT32_MAX, families[i]))
            return false;
    return allow_with(filter, SCMP_SYS(socketpair), UINT32_MAX, AF_UNIX) &&
           allow_with(filter, SCMP_SYS(clone), NEW_NAMESPACES, 0) &&
           allow_with(filter, SCMP_SYS(personality), ~harmless_personas, 0) &&
           allow_with(filter, SCMP_SYS(personality), UINT32_MAX, UINT32_MAX);
}

bool syscall_filter(struct buffer *program, sbx_error *error)
{
    scoped_fd int fd = memfd_create("filter", MFD_CLOEXEC);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    bool made = filter && add_plain_rules(filter) && add_rules_on_arguments(filter) &&
                seccomp_export_bpf(filter, fd) == 0;
    seccomp_release(filter);
    return made ? file_read(path_of("/proc/self/fd/%d", fd).text, MIB, program, error)
                : fail(error, SBX_SYSTEM, "libseccomp cannot make the filter of system calls");
}
