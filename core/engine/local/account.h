/* A sandbox's user, as its image knows them. */
#pragma once

#include "base/path.h"

struct account {
    unsigned uid;
    unsigned gid;
    struct path home;
};

/* `user` is "", or a name or number, with ":" and a group's name or number if wanted. */
bool account_find(const char *root, const char *user, struct account *account, sbx_error *error);
