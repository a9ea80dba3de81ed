#include "engine/local/jail.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/program.h"
#include "engine/local/network.h"
#include "engine/local/prelude.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#define SECONDS_TO_START 60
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

/* The prelude's process ends as soon as it has made the guest's, which is our child too. */
static bool await_guest(struct jail *self, pid_t prelude, int report, sbx_error *error)
{
    sbx_loop *loop = self->local->engine.loop;
    loop_shield(loop);
    bool ended = program_await(loop, prelude, SECONDS_TO_START, &self->code, error);
    if (!ended && error->code == SBX_TIMEOUT)
        program_stop(loop, prelude);
    loop_unshield(loop);
    /* If there is no guest, the stream ends and the complaints tell why. */
    (void)!read(report, &self->guest, sizeof self->guest);
    return ended;
}

/* The host's death needs no signal: the guest ends with its stream, however far it has come. */
static bool launch(struct jail *self, struct jail_plan *plan, const struct image_facts *image,
                   sbx_error *error)
{
    scoped_buffer struct buffer argv = {0};
    add_word(&argv, GUEST_PROGRAM);
    add_arguments_of_root(&argv, image, plan->options, plan->settings);
    const struct path folder = path_of("%s/%s", self->local->run_folder.text, plan->name);
    const struct program program = {
        .argv = finish_words(&argv),
        .cwd = folder.text,
        .fate = FATE_ENDS_BY_ITSELF,
        .prepare = jail_prelude,
        .context = plan,
    };
    scoped_pair int stream[2] = {-1, -1};
    scoped_pair int complaints[2] = {-1, -1};
    scoped_pair int report[2] = {-1, -1};
    if (argv.failed ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, stream) != 0 ||
        pipe2(complaints, O_CLOEXEC | O_NONBLOCK) != 0 ||
        pipe2(report, O_CLOEXEC | O_NONBLOCK) != 0)
        return fail_errno(error, "cannot start the guest");
    plan->report = report[1];
    pid_t prelude = program_start(&program, (int[]){stream[1], stream[1], complaints[1]}, 3, error);
    self->stream = take_fd(&stream[0]);
    self->complaints = take_fd(&complaints[0]);
    return prelude > 0 && await_guest(self, prelude, report[0], error);
}

static bool connect_network(struct jail *self, sbx_error *error)
{
    self->network = network_connect(self->local->engine.loop, self->guest, error);
    if (self->network > 0)
        return true;
    /* A guest that failed by itself is the cause, and explains it when its stream ends. */
    return error->code != SBX_CANCELLED && jail_finish(&self->instance) != 0;
}

static bool make_folder_of(const struct jail *self, sbx_error *error)
{
    static const char *const parts[] = {"", "work", JAIL_ROOT};
    for (size_t i = 0; i < COUNT(parts); i++) {
        struct path part =
            path_of("%s/%s/%s", self->local->run_folder.text, self->instance.name, parts[i]);
        if (mkdir(part.text, 0) != 0 || chmod(part.text, 0755) != 0)
            return fail_errno(error, "cannot make %s", part.text);
    }
    return true;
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
    struct jail_plan plan = {
        .local = local,
        .image = held ? held : &no_layers,
        .opening = working_folder_opening(image, options),
        .options = options,
        .settings = settings,
    };
    struct jail *self = allocate(sizeof *self, error);
    if (!self) {
        held_image_release(held);
        return NULL;
    }
    *self = (struct jail){.local = local, .image = held, .stream = -1, .complaints = -1};
    snprintf(self->instance.name, sizeof self->instance.name, SANDBOX_PREFIX "%s",
             random_uuid().text);
    plan.name = self->instance.name;

    /* The folder comes first and goes last, since a sweep finds the cgroups by it. */
    if (make_folder_of(self, error) &&
        cgroups_make(&local->cgroups, plan.name, &options->limits, error) &&
        launch(self, &plan, image, error) && (!options->network || connect_network(self, error)))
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
