#include "guest/filter.h"

#include <linux/audit.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define OWN_ABI AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define OWN_ABI AUDIT_ARCH_AARCH64
#else
#define OWN_ABI 0 /* elsewhere sockets have further calls, such as socketcall */
#endif

/* x32 has x86-64's architecture, and numbers above this. */
#define LAST_OWN_CALL 0x3fffffff
#define MAX_STEPS 64

int filter_add(const struct sock_filter *rules, size_t count, unsigned flags)
{
    static const struct sock_filter start[] = {
        LOAD(arch), IF_OTHER(OWN_ABI, 1),       REFUSE(ENOSYS),
        LOAD(nr),   IF_ABOVE(LAST_OWN_CALL, 1), REFUSE(ENOSYS),
    };
    struct sock_filter steps[MAX_STEPS];
    if (OWN_ABI == 0 || COUNT(start) + count > MAX_STEPS)
        return -1;
    memcpy(steps, start, sizeof start);
    memcpy(steps + COUNT(start), rules, count * sizeof *rules);
    return filter_add_for_any_abi(steps, COUNT(start) + count, flags);
}

int filter_add_for_any_abi(const struct sock_filter *steps, size_t count, unsigned flags)
{
    const struct sock_fprog program = {(unsigned short)count, (struct sock_filter *)steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}
