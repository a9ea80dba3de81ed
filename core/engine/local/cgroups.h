/* A cgroup for each sandbox, in version 2's one hierarchy or in three of version 1's. */
#pragma once

#include "base/path.h"
#include "engine/engine.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"
#define CONTROLLER_COUNT 3

/* A cgroup in which we may make others. */
struct cgroup_parent {
    struct path path;
    const char *controller; /* NULL in version 2 */
    unsigned limits;        /* those that it can enforce */
};

struct cgroups {
    struct cgroup_parent parents[CONTROLLER_COUNT];
    size_t count;
};

/* Finds what this process may use, and returns what to do about any limit that it cannot. */
const char *cgroups_find(struct cgroups *cgroups, sbx_loop *loop, const char *run);
unsigned cgroups_limits(const struct cgroups *cgroups);

/* What is loaded serves for cgroups_remove alone. */
bool cgroups_save(const struct cgroups *cgroups, const char *path, sbx_error *error);
struct cgroups cgroups_load(const char *path);

bool cgroups_make(const struct cgroups *cgroups, const char *name, const sbx_limits *limits,
                  sbx_error *error);

bool cgroups_saw_oom_kill(const struct cgroups *cgroups, const char *name);

/* Waits for its last process to be gone. It need not exist. */
bool cgroups_remove(const struct cgroups *cgroups, sbx_loop *loop, const char *name,
                    sbx_error *error);

/* Writes to one of a cgroup's files. False with errno set. */
bool cgroup_set(const char *cgroup, const char *file, const char *value);
