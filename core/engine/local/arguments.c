#include "engine/local/arguments.h"

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

#define add(arguments, ...) add_all(arguments, (const char *[]){__VA_ARGS__, NULL})
#define number(value) path_of("%llu", (unsigned long long)(value)).text

static void add_all(struct buffer *arguments, const char *const *words)
{
    for (; *words; words++)
        buffer_append(arguments, (sbx_bytes){*words, strlen(*words) + 1});
}

static void add_isolation(struct buffer *arguments)
{
    add(arguments, "--unshare-pid", "--unshare-ipc", "--unshare-net", "--unshare-uts",
        "--unshare-cgroup", "--hostname", "sandbox");
    /* The guest becomes the sandbox's user with these, and drops them, before it hears a word. */
    add(arguments, "--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID",
        "--cap-add", "CAP_SETPCAP", "--seccomp", number(FD_FILTER));
    add(arguments, "--as-pid-1", "--new-session", "--chdir", "/");
    add(arguments, "--info-fd", number(FD_INFO), "--block-fd", number(FD_GO));
}

static void add_setting(struct buffer *arguments, const char *setting)
{
    const char *sign = setting ? strchr(setting, '=') : NULL;
    if (sign && sign != setting)
        add(arguments, "--setenv", path_of("%.*s", (int)(sign - setting), setting).text, sign + 1);
}

static void add_environment(struct buffer *arguments, const struct jail_plan *plan)
{
    add(arguments, "--clearenv", "--setenv", "PATH", USUAL_PATH, "--setenv", "HOSTNAME", "sandbox",
        "--setenv", "HOME", plan->account.home.text);
    const cJSON *of_image = plan->image ? plan->image->env : NULL;
    const cJSON *setting;
    cJSON_ArrayForEach (setting, of_image)
        add_setting(arguments, cJSON_GetStringValue(setting));
    for (const char *const *given = plan->options->env; given && *given; given++)
        add_setting(arguments, *given);
}

static void add_root(struct buffer *arguments, const struct jail_plan *plan)
{
    add(arguments, "--bind", JAIL_ROOT, "/");
    const cJSON *volumes = plan->image ? plan->image->volumes : NULL;
    const cJSON *volume;
    cJSON_ArrayForEach (volume, volumes)
        add(arguments, "--dir", volume->string);
    if (plan->opening.folder)
        add(arguments, "--perms", "1777", "--dir", plan->opening.folder);
    if (plan->opening.folder && !plan->opening.only_if_missing)
        add(arguments, "--chmod", "1777", plan->opening.folder);
}

/* The guest reads its counters there, and runtimes size themselves by the limits. */
static void add_kernel_views(struct buffer *arguments, const struct jail_plan *plan)
{
    const struct cgroups *cgroups = &plan->local->cgroups;
    add(arguments, "--dev", "/dev", "--chmod", "1777", "/dev/shm", "--proc", "/proc");
    for (size_t i = 0; i < cgroups->count; i++) {
        const char *controller = cgroups->parents[i].controller;
        add(arguments, "--ro-bind",
            path_of("%s/%s", cgroups->parents[i].path.text, plan->name).text,
            path_of(CGROUP_MOUNT "/%s", controller ? controller : "").text);
    }
    /* The host's root may write these with no capability, and bubblewrap leaves them open. */
    static const char *const switches[] = {
        "/proc/sys",    "/proc/sysrq-trigger", "/proc/acpi", "/proc/asound",
        "/proc/driver", "/proc/dynamic_debug", "/proc/fs",   "/proc/scsi"};
    for (size_t i = 0; i < COUNT(switches); i++)
        add(arguments, "--ro-bind-try", switches[i], switches[i]);
    /* These show the host's keys and timers to whoever is its user, or its root. */
    static const char *const hidden[] = {"/proc/keys", "/proc/timer_list"};
    for (size_t i = 0; i < COUNT(hidden); i++)
        if (access(hidden[i], R_OK) == 0)
            add(arguments, "--ro-bind", "/dev/null", hidden[i]);
}

static void add_tmpfs(struct buffer *arguments, const sbx_tmpfs *tmpfs)
{
    add(arguments, "--perms", "1777", "--size", number(tmpfs->size), "--tmpfs", tmpfs->path);
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* Outer ones go first, or they would cover those within them. */
static void add_mounts(struct buffer *arguments, const sbx_sandbox_options *options)
{
    for (size_t depth = 0, left = options->tmpfs_count + options->mount_count; left > 0; depth++) {
        for (size_t i = 0; i < options->tmpfs_count; i++) {
            if (depth_of(options->tmpfs[i].path) == depth) {
                add_tmpfs(arguments, &options->tmpfs[i]);
                left--;
            }
        }
        for (size_t i = 0; i < options->mount_count; i++) {
            const sbx_mount *mount = &options->mounts[i];
            if (depth_of(mount->target) == depth) {
                add(arguments, mount->writable ? "--bind" : "--ro-bind", mount->source,
                    mount->target);
                left--;
            }
        }
    }
}

void jail_arguments(const struct jail_plan *plan, struct buffer *arguments)
{
    add_isolation(arguments);
    add_environment(arguments, plan);
    add_root(arguments, plan);
    add_kernel_views(arguments, plan);
    if (plan->options->read_only)
        add_tmpfs(arguments, &(sbx_tmpfs){GUEST_SPARE_HOME, SPARE_HOME_SIZE});
    add_mounts(arguments, plan->options);
    if (plan->options->read_only)
        add(arguments, "--remount-ro", "/");
}
