#include "guest/requests.h"

#include "base/file.h"
#include "guest/cgroup.h"
#include "guest/command.h"
#include "guest/disk.h"
#include "guest/mounts.h"
#include "guest/pack.h"
#include "guest/processes.h"
#include "guest/router.h"
#include "guest/terminal.h"
#include "guest/transfer.h"
#include "guest/tunnel.h"
#include "guest/unpack.h"
#include "guest/usage.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#define LEAST_FREE_DISK (16 * MIB)

static double patience = 120;
static char working_folder[PATH_MAX];

double host_patience(void)
{
    return patience;
}

static bool set_up(const struct setup *setup, sbx_error *error)
{
    patience = setup->patience;
    usage_init(setup->volumes);
    disk_init(setup->disk);

    const char *home = getenv("HOME");
    if (!home || equal(home, "/") || access(home, W_OK) != 0)
        home = GUEST_SPARE_HOME;
    const char *cwd = *setup->cwd ? setup->cwd : home;
    if (!make_folders(cwd, error))
        return error->code == SBX_READ_ONLY &&
               fail(error, SBX_READ_ONLY,
                    "the working folder %s is not in the read-only image; give it a tmpfs", cwd);
    if (chdir(cwd) != 0 || !getcwd(working_folder, sizeof working_folder))
        return fail_errno(error, "cannot enter the folder %s", cwd);
    return setenv("HOME", home, true) == 0 || fail_memory(error);
}

/* A command may have removed the working folder, or put another in its place. */
static void return_to_working_folder(bool remake)
{
    sbx_error stays_where_it_was;
    if (chdir(working_folder) != 0 && remake && make_folders(working_folder, &stays_where_it_was))
        (void)!chdir(working_folder);
}

static bool is_engine_disk_full(void)
{
    struct statvfs root;
    return statvfs("/", &root) == 0 && root.f_blocks > 0 &&
           root.f_bavail * root.f_frsize < LEAST_FREE_DISK;
}

static void tell_consumption(uint32_t channel)
{
    struct consumption used = cgroup_consumption();
    used.starved = is_engine_disk_full();
    scoped_buffer struct buffer payload = {0};
    put_consumption(&payload, &used);
    flow_send(&(struct flow){.channel = channel, .out = &to_host}, FRAME_DONE,
              buffer_bytes(&payload));
}

static void answer_setup(uint32_t channel, struct fields *request)
{
    struct setup setup = take_setup(request);
    mounts_claim(request);
    sbx_error error;
    answer(channel, set_up(&setup, &error) ? NULL : &error);
}

static void handle_request(const struct frame *frame, struct fields *request)
{
    sbx_error error;
    /* Reading must find a removed folder missing, and not empty. */
    return_to_working_folder(frame->type == FRAME_RUN || frame->type == FRAME_IMPORT);
    switch (frame->type) {
    case FRAME_SETUP:
        answer_setup(frame->channel, request);
        break;
    case FRAME_RUN:
        command_start(frame->channel, request);
        break;
    case FRAME_READ:
        read_start(frame->channel, request);
        break;
    case FRAME_EXPORT:
        export_start(frame->channel, request);
        break;
    case FRAME_IMPORT:
        import_start(frame->channel, request);
        break;
    case FRAME_LISTEN:
        tunnel_listen(frame->channel, request);
        break;
    case FRAME_ACCEPT:
        tunnel_accept(frame->channel, request);
        break;
    case FRAME_ROUTE:
        router_serve(frame->channel);
        break;
    case FRAME_ADMIT:
        router_admit(frame->channel, request);
        break;
    case FRAME_CONNECT:
        router_connect(frame->channel, request);
        break;
    case FRAME_TERMINAL:
        terminal_open(frame->channel);
        break;
    case FRAME_MEASURE:
        tell_consumption(frame->channel);
        break;
    case FRAME_PACK:
        pack_start(frame->channel, request);
        break;
    case FRAME_UNPACK:
        unpack_start(frame->channel, request);
        break;
    case FRAME_PAUSE:
        answer(frame->channel, processes_pause(&error) ? NULL : &error);
        break;
    case FRAME_RESUME:
        processes_resume();
        answer(frame->channel, NULL);
        break;
    default:
        answer(frame->channel, processes_kill_all(&error) ? NULL : &error);
        break;
    }
}

void handle_frame(const struct frame *frame)
{
    if (frame->type <= FRAME_KILL_ALL) {
        struct fields request = {.rest = frame->payload};
        handle_request(frame, &request);
        if (request.malformed)
            give_up("the host sent a malformed request");
        return;
    }
    struct job *job = job_find(frame->channel);
    if (!job)
        return;
    if (!flow_receive(&job->flow, frame))
        give_up("the host broke the rules of flow control");
    if (frame->type == FRAME_CLOSE)
        job->closed = true;
    else if (frame->type != FRAME_CREDIT && job->ops->receive)
        job->ops->receive(job, frame);
}
