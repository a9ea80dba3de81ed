/* An engine whose one sandbox is whatever the test puts at the other end of a socket. */
#pragma once

#include "testing.h"

#include "image/image.h"

#include <event2/event.h>
#include <fcntl.h>
#include <sys/socket.h>

struct rig {
    struct instance instance;
    sbx_engine engine;
    sbx_image image;
    struct sandbox_settings settings; /* those that the engine was given */
    int host_end;
    int guest_end;
    sbx_error error;
};

static struct rig rig;

static struct instance *rig_start(sbx_engine *engine, const struct image_facts *image,
                                  const sbx_sandbox_options *options,
                                  const struct sandbox_settings *settings, sbx_error *error)
{
    rig.settings = *settings;
    return &rig.instance;
}

static bool rig_read(struct instance *instance, struct buffer *into, sbx_error *error)
{
    return loop_wait_fd(rig.engine.loop, rig.host_end, EV_READ, INFINITY, error) &&
           (buffer_read(into, rig.host_end, 64 * KIB) > 0 || fail(error, SBX_NETWORK, "closed"));
}

static bool rig_write(struct instance *instance, sbx_bytes bytes, sbx_error *error)
{
    while (bytes.size > 0) {
        if (!loop_wait_fd(rig.engine.loop, rig.host_end, EV_WRITE, INFINITY, error))
            return false;
        ssize_t count = send(rig.host_end, bytes.data, bytes.size, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count < 0)
            return fail_errno(error, "send");
        bytes = bytes_after(bytes, (size_t)count);
    }
    return true;
}

static void rig_explain_death(struct instance *instance, struct death *death)
{
    *death = (struct death){.detail = "its socket closed"};
}

static bool rig_remove(struct instance *instance, sbx_error *error)
{
    close_fd(&rig.host_end);
    return true;
}

static int rig_set_up(void **state)
{
    static const struct engine_ops ops = {.start = rig_start,
                                          .read = rig_read,
                                          .write = rig_write,
                                          .explain_death = rig_explain_death,
                                          .remove = rig_remove};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    sbx_loop *loop = sbx_loop_new(&rig.error);
    rig = (struct rig){
        .engine = {.ops = &ops, .loop = loop, .sandboxes = {.loop = loop}},
        .image = {.engine = &rig.engine, .with_guest = &rig.image},
        .host_end = ends[0],
        .guest_end = ends[1],
    };
    return 0;
}

static int rig_tear_down(void **state)
{
    group_stop(&rig.engine.sandboxes);
    sbx_loop_free(rig.engine.loop);
    close_fd(&rig.host_end);
    close_fd(&rig.guest_end);
    return 0;
}
