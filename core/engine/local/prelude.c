#include "engine/local/prelude.h"

#include "engine/local/users.h"

#include <sched.h>
#include <sys/mount.h>

static bool unshare_mounts(void)
{
    return unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

/* bubblewrap lends the host's own /dev/null and the like, whose modes their owner could change. */
static bool protect_devices(void)
{
    const unsigned long read_only = MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID;
    return geteuid() != 0 || (unshare_mounts() && mount(NULL, "/dev", NULL, read_only, NULL) == 0);
}

/*
 * bubblewrap's own overlays sync the whole disk as they go, and a volatile one does not. The paths
 * are relative to the sandbox's folder, and so hold no comma or colon of the user's.
 */
static bool mount_root(const struct jail_plan *plan)
{
    const size_t store = strlen(plan->local->store.text);
    struct path image = path_of(":../../..%s", plan->image ? plan->image->root.text + store : "");
    struct path options =
        path_of("lowerdir=../../..%s%s,upperdir=" JAIL_ROOT ",workdir=work,userxattr,volatile",
                plan->local->guest_layer.text + store, plan->image ? image.text : "");
    return mount("overlay", JAIL_ROOT, "overlay", 0, options.text) == 0;
}

const char *jail_prelude(const void *context)
{
    const struct jail_plan *plan = context;
    if (!protect_devices())
        return "cannot make a mount namespace";
    if (!users_enter(plan->local) || !users_unshare() || !unshare_mounts())
        return "cannot make a user namespace";
    if (!mount_root(plan))
        return "cannot mount an overlay";
    return cgroups_enter(&plan->local->cgroups, plan->name) ? NULL : "cannot enter a cgroup";
}
