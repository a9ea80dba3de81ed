#include "guest/privileges.h"

#include "guest/job.h"
#include "wire/capabilities.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Every capability that is named here is among the first 32. */
#define BIT(name) (1u << CAP_##name)
#define OR_BIT(name) | BIT(name)

#define OF_ROOT (0 CONTAINER_CAPABILITIES(OR_BIT))

/* Linux lets nobody trace or reschedule a process that has a capability which they lack. */
#define OF_GUEST (OF_ROOT | BIT(SYS_PTRACE))

static bool are_kept;
static uint32_t permitted, at_rest, for_seeing;
static unsigned times_raised;

static bool limit_bounding_set(uint32_t kept)
{
    for (unsigned long capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++) {
        bool is_kept = capability < 32 && kept & 1u << capability;
        if (!is_kept && prctl(PR_CAPBSET_DROP, capability) != 0)
            return false;
    }
    return true;
}

static bool set_capabilities(uint32_t allowed, uint32_t effective)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = effective, .permitted = allowed}};
    return syscall(SYS_capset, &header, sets) == 0;
}

static uint32_t capabilities_of(const struct account *account)
{
    return account->uid == 0 ? OF_ROOT : 0;
}

static bool set_ids(const struct account *account, gid_t saved_gid)
{
    return setgroups(account->group_count, account->groups) == 0 &&
           setresgid(account->gid, account->gid, saved_gid) == 0 &&
           setresuid(account->uid, account->uid, account->uid) == 0;
}

static _Noreturn void give_up_on(const struct account *account)
{
    give_up("cannot become the user %u:%u: %s", account->uid, account->gid, strerror(errno));
}

void privileges_drop(const struct account *account, bool sees_all_files)
{
    permitted = for_seeing = sees_all_files ? BIT(DAC_OVERRIDE) : 0;
    if (!limit_bounding_set(0) || prctl(PR_SET_KEEPCAPS, sees_all_files) != 0 ||
        !set_ids(account, account->gid) || !set_capabilities(permitted, 0))
        give_up_on(account);
}

void privileges_keep(const struct account *account)
{
    /* To change a process's limits takes a gid that equals all of its gids, so these differ. */
    gid_t saved_gid = account->gid == 0 ? 1 : 0;
    at_rest = capabilities_of(account) | BIT(KILL);
    permitted = OF_GUEST;
    for_seeing = BIT(DAC_OVERRIDE) | BIT(SYS_PTRACE);
    are_kept = true;
    if (!limit_bounding_set(OF_ROOT) || prctl(PR_SET_KEEPCAPS, 1) != 0 ||
        !set_ids(account, saved_gid) || !set_capabilities(OF_GUEST, at_rest))
        give_up_on(account);
}

bool privileges_are_kept(void)
{
    return are_kept;
}

void privileges_raise(void)
{
    if (for_seeing && times_raised++ == 0)
        set_capabilities(permitted, at_rest | for_seeing);
}

void privileges_lower(void)
{
    if (for_seeing && --times_raised == 0)
        set_capabilities(permitted, at_rest);
}

bool privileges_switch(const struct account *account)
{
    if (!set_capabilities(OF_GUEST, OF_GUEST))
        return false;
    /* Or else it could not open /dev/stdout. */
    for (int fd = 0; fd < 3; fd++)
        if (fchown(fd, account->uid, account->gid) != 0)
            return false;
    return set_ids(account, account->gid) && set_capabilities(OF_GUEST, capabilities_of(account));
}
