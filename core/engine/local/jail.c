#include "engine/local/jail.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/program.h"
#include "engine/local/network.h"
#include "engine/local/orders.h"
#include "engine/local/plan.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#define SECONDS_TO_END 20

struct jail {
    struct instance instance;
    struct local *local;
    struct held_image *image;
    pid_t guest; /* 0 if it has ended, or never began */
    pid_t network;
    int code;
    int stream;
    int complaints;
};

static bool make_folders_of(const struct jail *self, sbx_error *error)
{
    static const char *const prefixes[] = {"", WORK_PREFIX};
    for (size_t i = 0; i < COUNT(prefixes); i++) {
        struct path part =
            path_of("%s/%s%s", self->local->run_folder.text, prefixes[i], self->instance.name);
        if (mkdir(part.text, 0) != 0 || chmod(part.text, 0755) != 0)
            return fail_errno(error, "cannot make %s", part.text);
    }
    return true;
}

/* The folder comes first and goes last, since a sweep finds the cgroups by it. */
static bool prepare(const struct jail *self, const struct jail_request *request, int text,
                    sbx_error *error)
{
    return make_folders_of(self, error) &&
           cgroups_make(&self->local->cgroups, request->name, &request->options->limits, error) &&
           plan_write(request, text, error);
}

/* Gives the socket on which the launcher reports, or -1. */
static int place_order(struct jail *self, int text, sbx_error *error)
{
    scoped_pair int report[2] = {-1, -1};
    scoped_pair int stream[2] = {-1, -1};
    scoped_pair int complaints[2] = {-1, -1};
    if (text < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, report) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, stream) != 0 ||
        pipe2(complaints, O_CLOEXEC | O_NONBLOCK) != 0) {
        error_set_errno(error, "cannot start the guest");
        return -1;
    }
    self->stream = take_fd(&stream[0]);
    self->complaints = take_fd(&complaints[0]);
    const int fds[] = {report[1], text, stream[1], complaints[1]};
    return order_sandbox(self->local, fds, error) ? take_fd(&report[0]) : -1;
}

/*
 * The launcher makes the namespaces while we make the rest. The host's death needs no signal: the
 * new process ends with the report, and the guest with its stream.
 */
static bool launch(struct jail *self, const struct jail_request *request, sbx_error *error)
{
    scoped_fd int text = file_in_memory(bytes_of(""));
    scoped_fd int report = place_order(self, text, error);
    if (report < 0)
        return false;
    bool prepared = prepare(self, request, text, error);
    /* If there is no guest, the stream ends and the complaints tell why. */
    self->guest = order_await(self->local, report);
    if (prepared && self->guest > 0)
        send(report, "", 1, MSG_NOSIGNAL);
    return prepared;
}

static bool connect_network(struct jail *self, sbx_error *error)
{
    if (self->guest <= 0)
        return true;
    self->network = network_connect(self->local->engine.loop, self->guest, error);
    if (self->network > 0)
        return true;
    /* A guest that failed by itself is the cause, and explains it when its stream ends. */
    return error->code != SBX_CANCELLED && jail_finish(&self->instance) != 0;
}

struct instance *jail_start(sbx_engine *engine, const struct image_facts *image,
                            const sbx_sandbox_options *options,
                            const struct sandbox_settings *settings, sbx_error *error)
{
    static const struct image_facts no_image;
    static const struct held_image no_layers;
    struct local *local = local_of(engine);
    if (settings->routed && access(TUN_DEVICE, R_OK | W_OK) != 0) {
        error_set(error, SBX_UNSUPPORTED, "an allow-list or a service needs " TUN_DEVICE ": %s",
                  strerror(errno));
        return NULL;
    }
    struct held_image *held = image ? held_image_open(local, image->name, error) : NULL;
    if (image && !held)
        return NULL;
    if (!image)
        image = &no_image;
    struct jail *self = allocate(sizeof *self, error);
    if (!self) {
        held_image_release(held);
        return NULL;
    }
    *self =
        (struct jail){.local = local, .image = held, .code = 127, .stream = -1, .complaints = -1};
    snprintf(self->instance.name, sizeof self->instance.name, SANDBOX_PREFIX "%s",
             random_uuid().text);
    const struct jail_request request = {
        .local = local,
        .name = self->instance.name,
        .facts = image,
        .image = held ? held : &no_layers,
        .options = options,
        .settings = settings,
    };
    if (launch(self, &request, error) && (!options->network || connect_network(self, error)))
        return &self->instance;
    jail_remove(&self->instance, &(sbx_error){0});
    return NULL;
}

bool jail_read(struct instance *instance, struct buffer *into, sbx_error *error)
{
    struct jail *self = (struct jail *)instance;
    ssize_t count;
    while ((count = buffer_read(into, self->stream, 64 * KIB)) < 0 && errno == EAGAIN)
        if (!loop_wait_fd(self->local->engine.loop, self->stream, EV_READ, INFINITY, error))
            return false;
    return count > 0 || fail(error, SBX_SANDBOX_LOST, "the guest's stream has ended");
}

bool jail_write(struct instance *instance, sbx_bytes bytes, sbx_error *error)
{
    struct jail *self = (struct jail *)instance;
    while (bytes.size > 0) {
        ssize_t count = send(self->stream, bytes.data, bytes.size, MSG_NOSIGNAL);
        if (count >= 0)
            bytes = bytes_after(bytes, (size_t)count);
        else if (errno != EAGAIN)
            return fail_errno(error, "cannot write to the guest");
        else if (!loop_wait_fd(self->local->engine.loop, self->stream, EV_WRITE, INFINITY, error))
            return false;
    }
    return true;
}

/* By the time that the guest can be waited for, the kernel has killed all the rest. */
int jail_finish(struct instance *instance)
{
    struct jail *self = (struct jail *)instance;
    sbx_loop *loop = self->local->engine.loop;
    if (self->guest <= 0)
        return self->code;
    shutdown(self->stream, SHUT_RDWR);
    loop_shield(loop);
    if (!program_await(loop, self->guest, SECONDS_TO_END, &self->code, &(sbx_error){0})) {
        program_stop(loop, self->guest);
        self->code = -1;
    }
    loop_unshield(loop);
    self->guest = 0;
    return self->code;
}

void jail_explain_death(struct instance *instance, struct death *death)
{
    struct jail *self = (struct jail *)instance;
    int code = jail_finish(instance);
    death->out_of_memory =
        code == 128 + SIGKILL && cgroups_saw_oom_kill(&self->local->cgroups, instance->name);
    char complaints[900] = "";
    ssize_t size = read(self->complaints, complaints, sizeof complaints - 1);
    if (size > 0 && complaints[size - 1] == '\n')
        complaints[size - 1] = '\0';
    snprintf(death->detail, sizeof death->detail, "it ended with status %d%s%s", code,
             *complaints ? ": " : "", complaints);
}

bool jail_snapshot(struct instance *instance, const char *name, sbx_error *error)
{
    return snapshot_make(((struct jail *)instance)->image, instance->name, name, error);
}

bool jail_remove(struct instance *instance, sbx_error *error)
{
    struct jail *self = (struct jail *)instance;
    jail_finish(instance);
    if (self->network > 0)
        program_stop(self->local->engine.loop, self->network);
    close_fd(&self->stream);
    close_fd(&self->complaints);
    bool removed = store_remove_sandbox(self->local, instance->name, error);
    held_image_release(self->image);
    free(self);
    return removed;
}
