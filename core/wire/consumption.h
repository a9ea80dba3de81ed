/* What a sandbox has used since it started. */
#pragma once

#include "wire/message.h"

struct consumption {
    uint64_t peak_memory; /* 0 where the kernel keeps no such count */
    uint64_t cpu_microseconds;
    uint64_t oom_kills;
    uint64_t refused_forks;
    bool starved; /* the engine's own disk is full, whatever the sandbox's limit */
};

static inline void put_consumption(struct buffer *payload, const struct consumption *used)
{
    put_number(payload, used->peak_memory);
    put_number(payload, used->cpu_microseconds);
    put_number(payload, used->oom_kills);
    put_number(payload, used->refused_forks);
    put_number(payload, used->starved);
}

static inline struct consumption take_consumption(struct fields *fields)
{
    struct consumption used;
    used.peak_memory = take_number(fields);
    used.cpu_microseconds = take_number(fields);
    used.oom_kills = take_number(fields);
    used.refused_forks = take_number(fields);
    used.starved = take_number(fields) != 0;
    return used;
}
