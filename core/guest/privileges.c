#include "guest/privileges.h"

#include "guest/job.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static bool empty_bounding_set(void)
{
    unsigned long capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability) == 0)
        capability++;
    return errno == EINVAL;
}

static bool give_up_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0;
}

void privileges_drop(const char *uid, const char *gid)
{
    if (!empty_bounding_set() || setgroups(0, NULL) != 0 ||
        setgid((gid_t)strtoul(gid, NULL, 10)) != 0 || setuid((uid_t)strtoul(uid, NULL, 10)) != 0 ||
        !give_up_capabilities())
        give_up("cannot become the user %s:%s: %s", uid, gid, strerror(errno));
    /* It goes with bubblewrap. A change of user would forget this. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}
