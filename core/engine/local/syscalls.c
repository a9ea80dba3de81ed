#include "engine/local/syscalls.h"

#include "base/file.h"
#include "base/path.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <stddef.h>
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

/* In the order of the steps that carry them out. */
enum verdict {
    ALLOWED,
    DENIED,
    LEFT_TO_LIBSECCOMP, /* which has the rules on arguments, and refuses all else */
};

static enum verdict judge(int number)
{
    char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
    enum verdict verdict = LEFT_TO_LIBSECCOMP;
    if (name && !is_among(judged_by_arguments, name))
        verdict = is_among(denied, name) ? DENIED : ALLOWED;
    free(name);
    return verdict;
}

static void add_step(struct buffer *program, struct sock_filter step)
{
    buffer_append(program, (sbx_bytes){(const char *)&step, sizeof step});
}

/*
 * The kernel compiles the filter for each sandbox, so neighbouring calls with one verdict share a
 * step, where libseccomp would give each its own. False if there are more than a jump can span.
 */
static bool add_plain_rules(struct buffer *program)
{
    struct {
        uint32_t last;
        enum verdict verdict;
    } ranges[LAST_JUDGED + 1];
    size_t count = 0;
    for (int number = 0; number <= LAST_JUDGED; number++) {
        enum verdict verdict = judge(number);
        count += count == 0 || ranges[count - 1].verdict != verdict;
        ranges[count - 1].last = (uint32_t)number;
        ranges[count - 1].verdict = verdict;
    }

#define STEP(...) add_step(program, (struct sock_filter){__VA_ARGS__})
    STEP(BPF_LD | BPF_W | BPF_ABS, .k = offsetof(struct seccomp_data, arch));
    STEP(BPF_JMP | BPF_JEQ | BPF_K, .k = seccomp_arch_native(), .jf = (uint8_t)(count + 4));
    STEP(BPF_LD | BPF_W | BPF_ABS, .k = offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < count; i++)
        STEP(BPF_JMP | BPF_JGT | BPF_K, .k = ranges[i].last,
             .jf = (uint8_t)(count - i + ranges[i].verdict));
    STEP(BPF_JMP | BPF_JA, .k = LEFT_TO_LIBSECCOMP);
    STEP(BPF_RET | BPF_K, .k = SCMP_ACT_ALLOW);
    STEP(BPF_RET | BPF_K, .k = SCMP_ACT_ERRNO(EPERM));
#undef STEP
    return count + 4 <= UINT8_MAX;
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
    bool made = filter && add_plain_rules(program) && add_rules_on_arguments(filter) &&
                seccomp_export_bpf(filter, fd) == 0;
    seccomp_release(filter);
    return made ? file_read(path_of("/proc/self/fd/%d", fd).text, MIB, program, error)
                : fail(error, SBX_SYSTEM, "libseccomp cannot make the filter of system calls");
}
