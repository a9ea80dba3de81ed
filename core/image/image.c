#include "image/image.h"

#include "base/cache.h"
#include "base/file.h"
#include "image/snapshot.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>

/* The name goes into URLs and Dockerfiles. */
static bool check_name(const char *name, size_t max_length, sbx_error *error)
{
    const char *allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@[]";
    size_t length = strlen(name);
    return (length > 0 && length <= max_length && strspn(name, allowed) == length &&
            !strstr(name, "..")) ||
           fail(error, SBX_INVALID, "'%.200s' is not an image's name", name);
}

static int open_lock(const sbx_engine *engine, const char *name, const char *purpose,
                     sbx_error *error)
{
    return lock_open(path_of("%s %s at %s", purpose, name, engine->address).text, error);
}

static int take_lock(const sbx_image *image, const char *purpose, int mode, sbx_error *error)
{
    int fd = open_lock(image->engine, image->name, purpose, error);
    if (fd >= 0 && !lock_take(image->engine->loop, fd, mode, error))
        close_fd(&fd);
    return fd;
}

static bool set_disposable(int use_lock, bool disposable, sbx_error *error)
{
    return ftruncate(use_lock, disposable) == 0 ||
           fail_errno(error, "cannot write to the cache folder");
}

static bool is_disposable(int use_lock)
{
    struct stat status;
    return fstat(use_lock, &status) == 0 && status.st_size > 0;
}

static bool find(sbx_image *image, sbx_error *error)
{
    return image->engine->ops->find_image(image->engine, image->name, &image->facts, error);
}

static bool find_or_make(sbx_image *image, image_maker *make, void *context, sbx_error *error)
{
    if (find(image, error))
        return true;
    if (error->code != SBX_NO_IMAGE || !make)
        return false;
    scoped_fd int making = take_lock(image, "make", LOCK_EX, error);
    if (making < 0)
        return false;
    if (find(image, error))
        return true;
    if (error->code != SBX_NO_IMAGE || !make(image->engine, image->name, context, error))
        return false;
    /* Once it exists it must be accounted for, even if the run is being interrupted. */
    loop_shield(image->engine->loop);
    bool found =
        set_disposable(image->use_lock, image->engine->ephemeral, error) && find(image, error);
    loop_unshield(image->engine->loop);
    return found;
}

sbx_image *image_obtain(sbx_engine *engine, const char *name, image_maker *make, void *context,
                        sbx_error *error)
{
    sbx_image *image = NULL;
    if (engine_check_open(engine, error) && check_name(name, sizeof image->name - 1, error))
        image = allocate(sizeof *image, error);
    if (!image)
        return NULL;
    image->engine = engine;
    snprintf(image->name, sizeof image->name, "%s", name);
    image->facts.name = image->name;
    image->facts.config = &image->config;
    image->use_lock = take_lock(image, "use", LOCK_SH, error);
    if (image->use_lock >= 0 && find_or_make(image, make, context, error) &&
        (engine->ephemeral || set_disposable(image->use_lock, false, error)))
        return image;
    sbx_image_free(image);
    return NULL;
}

bool image_pull(sbx_engine *engine, const char *name, void *context, sbx_error *error)
{
    return engine->ops->pull_image(engine, name, error) ||
           fail_while(error, "cannot pull %s", name);
}

sbx_image *sbx_image_pull(sbx_engine *engine, const char *name, sbx_error *error)
{
    return image_obtain(engine, name, image_pull, NULL, error);
}

const char *sbx_image_id(const sbx_image *image)
{
    return image->facts.id;
}

static bool remove_if_last_user(sbx_image *image, sbx_error *error)
{
    sbx_engine *engine = image->engine;
    if (!engine->ephemeral || flock(image->use_lock, LOCK_EX | LOCK_NB) != 0 ||
        !is_disposable(image->use_lock))
        return true;
    loop_shield(engine->loop);
    bool removed = engine->ops->remove_image(engine, image->name, error);
    loop_unshield(engine->loop);
    if (!removed)
        return fail(error, SBX_LEFTOVERS, "cannot remove the image %s: %s", image->name,
                    error->message);
    return set_disposable(image->use_lock, false, error);
}

bool sbx_image_close(sbx_image *image, sbx_error *error)
{
    if (image->snapshot)
        return snapshot_close(image, error);
    if (image->use_lock < 0)
        return true;
    bool closed = (!image->with_guest || sbx_image_close(image->with_guest, error)) &&
                  remove_if_last_user(image, error);
    close_fd(&image->use_lock);
    return closed;
}

void sbx_image_free(sbx_image *image)
{
    if (!image)
        return;
    snapshot_free(image->snapshot);
    sbx_image_free(image->with_guest);
    close_fd(&image->use_lock);
    buffer_free(&image->config);
    free(image);
}

/* -1 if a run uses the image, or may. */
static int lock_unused(const sbx_engine *engine, const char *name, sbx_error *error)
{
    int fd = open_lock(engine, name, "use", error);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        error_set(error, SBX_LEFTOVERS, "a run has begun to use it");
        close_fd(&fd);
    }
    return fd;
}

enum standing image_standing(const sbx_engine *engine, const struct item *image)
{
    if (image->standing == STANDING_LIVE || image->standing == STANDING_ELSEWHERE)
        return image->standing;
    sbx_error in_use;
    scoped_fd int unused = lock_unused(engine, image->name.text, &in_use);
    return unused < 0 ? STANDING_LIVE : is_disposable(unused) ? STANDING_DEAD : image->standing;
}

bool image_discard(sbx_engine *engine, const struct item *image, sbx_error *error)
{
    scoped_fd int unused = lock_unused(engine, image->name.text, error);
    return unused >= 0 && engine->ops->discard(engine, image, error) &&
           (!equal(image->kind, KIND_IMAGE) || set_disposable(unused, false, error));
}
