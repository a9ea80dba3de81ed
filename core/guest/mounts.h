/* Which of the sandbox's files are its own, and which are the host's, the engine's or ours. */
#pragma once

#include "wire/message.h"

/* Takes the rest of a request: the paths of the sandbox's tmpfs and volumes. */
void mounts_claim(struct fields *request);

struct mount {
    char *path; /* "" for the root */
    int fd;     /* -1 unless it was claimed */
    bool counts_as_own;
};

/* As they are now, since a command may have moved the folder above one. Outer ones come first. */
struct mounts {
    struct mount *all;
    size_t count;
};

/* At first only the root counts as the sandbox's own. */
bool mounts_read(struct mounts *mounts, sbx_error *error);
void mounts_free(struct mounts *mounts);

/* The one at exactly that path, or NULL. */
struct mount *mounts_find(const struct mounts *mounts, const char *path);

bool mounts_is_own(const struct mounts *mounts, const char *path);
