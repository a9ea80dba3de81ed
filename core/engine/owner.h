/* Who made a thing, told so that a later process can see whether its maker still lives. */
#pragma once

#include "base/json.h"

#define LABEL_RUN "sbx.run"
#define LABEL_MACHINE "sbx.machine"
#define LABEL_BOOT "sbx.boot"
#define LABEL_HOST "sbx.host"
#define LABEL_OWNER "sbx.owner"

struct owner {
    char machine[17]; /* this machine and user, from boot to boot */
    char boot[17];
    char host[17];    /* this boot, pid namespace and user: wherever `process` can be looked up */
    char process[48]; /* its pid and start time, since pids are reused */
};

enum standing {
    STANDING_LIVE,
    STANDING_DEAD,
    STANDING_ELSEWHERE, /* its owner is out of our sight, and may live */
    STANDING_CACHED,    /* kept for later runs, and used by none */
};

struct owner owner_self(void);

/* Adds to an object of labels those that owner_standing reads. */
void owner_add_labels(const struct owner *owner, cJSON *labels);

/* Live, dead or elsewhere. */
enum standing owner_standing(const struct owner *self, const cJSON *labels);
