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
    pid_t bubblewrap; /* 0 once it has ended */
    pid_t network;
    int code;
    int stream;
    int complaints;
};

static bool connect_network(struct jail *self, int info, sbx_error *error)
{
    sbx_loop *loop = self->local->engine.loop;
    scoped_buffer struct buffer said = {0};
    do
        if (!loop_wait_fd(loop, info, EV_READ, now() + SECONDS_TO_START, error))
            return false;
    while (buffer_read(&said, info, KIB) > 0 && !strchr(buffer_text(&said), '}'));
    scoped_json cJSON *facts = cJSON_Parse(buffer_text(&said));
    pid_t inside = (pid_t)json_number(facts, "child-pid");
    /* If bubblewrap has failed, its stream tells why. */
    return inside == 0 || (self->network = network_connect(loop, inside, error)) > 0;
}

/* Its second end reads too, so that writing there cannot fail when the host has died. */
static bool open_unbreakable_pipe(int ends[2])
{
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    scoped_fd int write_only = ends[1];
    ends[1] = open(path_of("/proc/self/fd/%d", write_only).text, O_RDWR | O_CLOEXEC);
    return ends[1] >= 0;
}

/*
 * If bubblewrap dies just after its fork, the child waits for it for ever. So the host's death
 * must not touch it, and it ends when the guest does, at the end of the stream.
 */
static bool launch(struct jail *self, const struct jail_plan *plan, sbx_error *error)
{
    scoped_buffer struct buffer words = {0};
    jail_arguments(plan, &words);
    scoped_fd int arguments = file_in_memory(buffer_bytes(&words));
    scoped_fd int filter = file_in_memory(buffer_bytes(&self->local->syscall_filter));
    scoped_pair int stream[2] = {-1, -1};
    scoped_pair int complaints[2] = {-1, -1};
    scoped_pair int info[2] = {-1, -1};
    scoped_pair int go[2] = {-1, -1};
    if (words.failed || arguments < 0 || filter < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, stream) != 0 ||
        pipe2(complaints, O_CLOEXEC | O_NONBLOCK) != 0 || pipe2(go, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot start bubblewrap");
    if (plan->options->network ? !open_unbreakable_pipe(info)
                               : (info[1] = file_in_memory(bytes_of(""))) < 0)
        return fail_errno(error, "cannot start bubblewrap");

    _Static_assert(FD_ARGUMENTS == 3, "the command line names it");
    struct path folder = path_of("%s/%s", self->local->run_folder.text, plan->name);
    const char *guest = GUEST_PROGRAM;
    struct path ids[] = {path_of("%u", plan->account.uid), path_of("%u", plan->account.gid)};
    const struct program program = {
        .argv = (const char *[]){"bwrap", "--args", "3", guest, ids[0].text, ids[1].text, NULL},
        .cwd = folder.text,
        .fate = FATE_ENDS_BY_ITSELF,
        .prepare = jail_prelude,
        .context = plan,
    };
    const int fds[FD_COUNT] = {stream[1], stream[1], complaints[1], arguments,
                               filter,    info[1],   go[0]};
    self->bubblewrap = program_start(&program, fds, FD_COUNT, error);
    self->stream = take_fd(&stream[0]);
    self->complaints = take_fd(&complaints[0]);
    close_fd(&info[1]);
    return self->bubblewrap > 0 && (info[0] < 0 || connect_network(self, info[0], error));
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
                            const sbx_sandbox_options *options, sbx_error *error)
{
    struct local *local = local_of(engine);
    scoped_unpacked struct unpacked unpacked = {0};
    struct jail_plan plan = {.local = local, .image = image ? &unpacked : NULL, .options = options};
    if (image && (!local_unpack_image(local, image->name, &unpacked, error) ||
                  !account_find(unpacked.root.text, options->user ? options->user : image->user,
                                &plan.account, error)))
        return NULL;
    if (image)
        plan.opening = working_folder_opening(image, options);
    struct jail *self = allocate(sizeof *self, error);
    if (!self)
        return NULL;
    *self = (struct jail){.local = local, .stream = -1, .complaints = -1};
    snprintf(self->instance.name, sizeof self->instance.name, SANDBOX_PREFIX "%s",
             random_uuid().text);
    plan.name = self->instance.name;

    /* The folder comes first and goes last, since a sweep finds the cgroups by it. */
    if (make_folder_of(self, error) &&
        cgroups_make(&local->cgroups, plan.name, &options->limits, error) &&
        launch(self, &plan, error))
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

/* bubblewrap exits once the guest has, and the kernel has killed all the rest by then. */
int jail_finish(struct instance *instance)
{
    struct jail *self = (struct jail *)instance;
    sbx_loop *loop = self->local->engine.loop;
    if (self->bubblewrap <= 0)
        return self->code;
    shutdown(self->stream, SHUT_RDWR);
    loop_shield(loop);
    if (!program_await(loop, self->bubblewrap, SECONDS_TO_END, &self->code, &(sbx_error){0})) {
        program_stop(loop, self->bubblewrap);
        self->code = -1;
    }
    loop_unshield(loop);
    self->bubblewrap = 0;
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

bool jail_remove(struct instance *instance, sbx_error *error)
{
    struct jail *self = (struct jail *)instance;
    jail_finish(instance);
    if (self->network > 0)
        program_stop(self->local->engine.loop, self->network);
    close_fd(&self->stream);
    close_fd(&self->complaints);
    bool removed = store_remove_sandbox(self->local, instance->name, error);
    free(self);
    return removed;
}
