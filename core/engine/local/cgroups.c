#include "engine/local/cgroups.h"

#include "base/file.h"
#include "engine/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define SECONDS_TO_EMPTY 30

/* The kernel refuses a higher limit, and could never reach one. */
#define MOST_PIDS ((uint64_t)1 << 22)

unsigned cgroups_limits(const struct cgroups *cgroups)
{
    unsigned limits = 0;
    for (size_t i = 0; i < cgroups->count; i++)
        limits |= cgroups->parents[i].limits;
    return limits;
}

bool cgroups_save(const struct cgroups *cgroups, const char *path, sbx_error *error)
{
    scoped_buffer struct buffer lines = {0};
    for (size_t i = 0; i < cgroups->count; i++)
        buffer_printf(&lines, "%s\n", cgroups->parents[i].path.text);
    return buffer_check(&lines, error) && path_write(path, buffer_bytes(&lines), error);
}

struct cgroups cgroups_load(const char *path)
{
    struct cgroups cgroups = {0};
    scoped_buffer struct buffer lines = {0};
    sbx_error made_none;
    size_t searched = 0;
    sbx_bytes line;
    file_read(path, MIB, &lines, &made_none);
    while (cgroups.count < CONTROLLER_COUNT && buffer_take_line(&lines, &searched, &line))
        cgroups.parents[cgroups.count++].path = path_of("%.*s", (int)line.size, line.data);
    return cgroups;
}

bool cgroup_set(const char *cgroup, const char *file, const char *value)
{
    scoped_fd int fd = open(path_of("%s/%s", cgroup, file).text, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && file_write_all(fd, bytes_of(value));
}

static bool set_number(const char *cgroup, const char *file, uint64_t number)
{
    char value[24];
    snprintf(value, sizeof value, "%llu", (unsigned long long)number);
    return cgroup_set(cgroup, file, value);
}

/* A kernel that keeps no account of swap lacks the files for it. */
static bool limit_memory(const char *cgroup, bool version_2, uint64_t bytes)
{
    if (version_2)
        return set_number(cgroup, "memory.max", bytes) &&
               (set_number(cgroup, "memory.swap.max", 0) || errno == ENOENT);
    return set_number(cgroup, "memory.limit_in_bytes", bytes) &&
           (set_number(cgroup, "memory.memsw.limit_in_bytes", bytes) ||
            set_number(cgroup, "memory.swappiness", 0));
}

/* The period is the kernel's default in both versions. */
static bool limit_cpus(const char *cgroup, bool version_2, double cpus)
{
    uint64_t quota = (uint64_t)round(cpus * CPU_PERIOD_MICROSECONDS);
    return set_number(cgroup, version_2 ? "cpu.max" : "cpu.cfs_quota_us", quota);
}

static bool apply(const struct cgroup_parent *parent, const char *cgroup, const sbx_limits *limits)
{
    bool version_2 = !parent->controller;
    uint64_t with_guest = limits->pids + 1;
    uint64_t pids = smaller(with_guest, MOST_PIDS);
    return (!(parent->limits & LIMIT_PIDS) || set_number(cgroup, "pids.max", pids)) &&
           (!(parent->limits & LIMIT_MEMORY) || limit_memory(cgroup, version_2, limits->memory)) &&
           (!(parent->limits & LIMIT_CPUS) || limit_cpus(cgroup, version_2, limits->cpus));
}

bool cgroups_make(const struct cgroups *cgroups, const char *name, const sbx_limits *limits,
                  sbx_error *error)
{
    for (size_t i = 0; i < cgroups->count; i++) {
        struct path cgroup = path_of("%s/%s", cgroups->parents[i].path.text, name);
        if (mkdir(cgroup.text, 0755) != 0 || !apply(&cgroups->parents[i], cgroup.text, limits))
            return fail(error, SBX_ENGINE, "cannot set limits in %s: %s", cgroup.text,
                        strerror(errno));
    }
    return true;
}

bool cgroups_saw_oom_kill(const struct cgroups *cgroups, const char *name)
{
    scoped_buffer struct buffer counters = {0};
    sbx_error no_evidence;
    for (size_t i = 0; i < cgroups->count; i++) {
        const struct cgroup_parent *parent = &cgroups->parents[i];
        const char *file = parent->controller ? "memory.oom_control" : "memory.events";
        if (parent->limits & LIMIT_MEMORY)
            file_read(path_of("%s/%s/%s", parent->path.text, name, file).text, KIB, &counters,
                      &no_evidence);
    }
    const char *kills = strstr(buffer_text(&counters), "oom_kill ");
    return kills && !starts_with(kills, "oom_kill 0");
}

/* A process of another pid namespace is listed as 0. */
static void kill_members(const char *cgroup)
{
    scoped_buffer struct buffer members = {0};
    sbx_error none_left;
    file_read(path_of("%s/cgroup.procs", cgroup).text, MIB, &members, &none_left);
    size_t searched = 0;
    for (sbx_bytes line; buffer_take_line(&members, &searched, &line);) {
        pid_t pid = (pid_t)strtol(line.data, NULL, 10);
        if (pid > 0)
            kill(pid, SIGKILL);
    }
}

static bool remove_when_empty(sbx_loop *loop, const char *cgroup, sbx_error *error)
{
    for (double started = now(); rmdir(cgroup) != 0 && errno != ENOENT;) {
        if (errno != EBUSY || now() - started > SECONDS_TO_EMPTY)
            return fail(error, SBX_LEFTOVERS, "the cgroup %s: %s", cgroup, strerror(errno));
        kill_members(cgroup);
        loop_sleep(loop, fmin(0.0005 + (now() - started) / 4, 0.5), error);
    }
    return true;
}

bool cgroups_remove(const struct cgroups *cgroups, sbx_loop *loop, const char *name,
                    sbx_error *error)
{
    bool removed = true;
    loop_shield(loop);
    for (size_t i = 0; removed && i < cgroups->count; i++)
        removed = remove_when_empty(
            loop, path_of("%s/%s", cgroups->parents[i].path.text, name).text, error);
    loop_unshield(loop);
    return removed;
}
