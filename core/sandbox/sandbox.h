/* A sandbox: an engine's instance, the link to its guest, and the fiber that keeps both. */
#pragma once

#include "image/snapshot.h"
#include "sandbox/link.h"
#include "tree/tree.h"
#include "wire/consumption.h"

#define scoped_channel __attribute__((cleanup(channel_close)))

struct sbx_sandbox {
    struct link link;
    struct instance identity;
    struct lineage lineage;
    struct mutex packing; /* for a snapshot, during which the instance must stay */
    bool gone;            /* its keeper has finished */
    bool abandoned;       /* by its owner, so the keeper frees it */
    sbx_error removal;
    struct condition went;
};

sbx_sandbox *sandbox_open(sbx_image *image, const sbx_sandbox_options *options,
                          const struct sandbox_settings *settings, sbx_error *error);

bool sandbox_measure(sbx_sandbox *sandbox, struct consumption *used, sbx_error *error);

/* Writes all that differs from its ordinary image to a file, for snapshot_load. */
bool sandbox_save(sbx_sandbox *sandbox, const char *path, sbx_error *error);

/* `request` is the payload of FRAME_UNPACK. */
bool sandbox_restore(sbx_sandbox *sandbox, int archive, const struct buffer *request,
                     sbx_error *error);

/* Both belong to the sandbox, and must be freed before it is. */
struct reader *sandbox_reader(sbx_sandbox *sandbox, const char *root,
                              const struct selection *selection, sbx_error *error);
struct writer *sandbox_writer(sbx_sandbox *sandbox, const char *root, sbx_error *error);
