/* What the sandbox has used, and how often it has run into its cgroup's limits. */
#pragma once

#include "wire/consumption.h"

struct limit_hits {
    uint64_t oom_kills;
    uint64_t refused_forks;
};

void cgroup_init(void);
struct limit_hits cgroup_hits(void);
struct consumption cgroup_consumption(void);
