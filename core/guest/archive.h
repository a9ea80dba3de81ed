/*
 * How a sandbox's files differ from its image's. One guest packs that and another unpacks it, and
 * to the host it is only bytes. A tar could not say what was deleted, and would need a library.
 *
 * A record is its kind, its size and its payload. Those after a node belong to that node.
 */
#pragma once

#include "wire/message.h"

#define ARCHIVE_FORMAT "sbx-lua snapshot 1"
#define RECORD_HEAD_SIZE 16
#define RECORD_MAX_SIZE (128 * KIB)

enum record {
    RECORD_FORMAT,    /* ARCHIVE_FORMAT, first of all */
    RECORD_MOUNT,     /* the path of a tmpfs or a volume, whose nodes follow */
    RECORD_NODE,      /* struct node; a folder comes before what it holds */
    RECORD_ATTRIBUTE, /* the name of an extended one, and its bytes */
    RECORD_DATA,      /* an offset in a file, and bytes; what none covers is a hole */
    RECORD_NAME,      /* in a folder; what none names was deleted */
};

struct node {
    const char *path;   /* absolute, and "" for the root */
    const char *target; /* of a symbolic link */
    const char *twin;   /* an earlier name of the same file, or "" */
    mode_t mode;
    uid_t uid;
    gid_t gid;
    off_t size;
    struct timespec times[2];
};

/* `payload` is emptied. */
void put_record(struct buffer *archive, enum record kind, struct buffer *payload);

void put_node(struct buffer *payload, const struct node *node);
struct node take_node(struct fields *fields);

/* Whether an archive keeps it. The rest are the engine's, such as SELinux's labels. */
bool is_own_attribute(const char *name);
