/* The sandbox's users, as its /etc/passwd and /etc/group know them. */
#pragma once

#include "base/common.h"

#include <limits.h>
#include <sys/types.h>

#define MAX_GROUPS 1024

struct account {
    uid_t uid;
    gid_t gid;
    gid_t groups[MAX_GROUPS];
    size_t group_count;
    char home[PATH_MAX];
};

/* Reads both files. account_find looks only at what this has read. */
void accounts_read(void);

/* `user` is a name or a number, with ":" and a group's name or number if wanted. */
bool account_find(const char *user, struct account *account);
