/*
 * Images, made once and shared.
 *
 * Two lock files stand for each name. One is held while the image is made, so that trials and
 * processes that want it at once make it once. The other is shared by all who use the image, so
 * that an ephemeral run removes it only as its last user. That file is empty unless the image was
 * made by an ephemeral run and no other kind has used it since.
 */
#pragma once

#include "engine/engine.h"

struct sbx_image {
    sbx_engine *engine;
    char name[512];
    struct image_facts facts;
    struct buffer config;
    int use_lock;
    sbx_image *with_guest;
    struct mutex adding_guest;
    struct snapshot *snapshot; /* if it is one, which has no locks */
};

/* Makes the image of that name appear in the engine. */
typedef bool image_maker(sbx_engine *engine, const char *name, void *context, sbx_error *error);

image_maker image_pull;

/* The image of that name, made first if need be. With no maker, its absence is SBX_NO_IMAGE. */
sbx_image *image_obtain(sbx_engine *engine, const char *name, image_maker *make, void *context,
                        sbx_error *error);

/* The image plus the guest's layer, if its engine needs one. It belongs to the image. */
const sbx_image *image_with_guest(sbx_image *image, sbx_error *error);

/* Corrects what the engine listed by the locks: dead if an ephemeral run should have removed it. */
enum standing image_standing(const sbx_engine *engine, const struct item *image);

/* Refuses one that is in use, and keeps runs from it meanwhile. */
bool image_discard(sbx_engine *engine, const struct item *image, sbx_error *error);
