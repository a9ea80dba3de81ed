#include "guest/archive.h"

void put_record(struct buffer *archive, enum record kind, struct buffer *payload)
{
    put_number(archive, kind);
    put_number(archive, buffer_size(payload));
    buffer_append(archive, buffer_bytes(payload));
    archive->failed |= payload->failed;
    buffer_clear(payload);
}

void put_node(struct buffer *payload, const struct node *node)
{
    put_text(payload, node->path);
    put_text(payload, node->target);
    put_text(payload, node->twin);
    put_number(payload, node->mode);
    put_number(payload, node->uid);
    put_number(payload, node->gid);
    put_number(payload, (uint64_t)node->size);
    for (size_t i = 0; i < COUNT(node->times); i++) {
        put_number(payload, (uint64_t)node->times[i].tv_sec);
        put_number(payload, (uint64_t)node->times[i].tv_nsec);
    }
}

struct node take_node(struct fields *fields)
{
    struct node node;
    node.path = take_text(fields);
    node.target = take_text(fields);
    node.twin = take_text(fields);
    node.mode = (mode_t)take_number(fields);
    node.uid = (uid_t)take_number(fields);
    node.gid = (gid_t)take_number(fields);
    node.size = (off_t)take_number(fields);
    for (size_t i = 0; i < COUNT(node.times); i++) {
        node.times[i].tv_sec = (time_t)take_number(fields);
        node.times[i].tv_nsec = (long)take_number(fields);
    }
    return node;
}

bool is_own_attribute(const char *name)
{
    return starts_with(name, "user.") || starts_with(name, "system.posix_acl_") ||
           equal(name, "security.capability");
}
