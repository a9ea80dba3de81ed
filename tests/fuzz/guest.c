/*
 * The guest's end of the stream. Requests are really served, so the process has namespaces of its
 * own, each input has an empty tmpfs for its root, and no fork succeeds.
 */
#include "frames.h"

#include "base/file.h"
#include "guest/archive.h"
#include "guest/command.h"
#include "guest/mounts.h"
#include "guest/processes.h"
#include "guest/requests.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define SCRATCH "/mnt"

static int real_root;
static int real_cwd;
static jmp_buf given_up;

static void enter_scratch(void)
{
    require(mount("none", SCRATCH, "tmpfs", MS_NOEXEC | MS_NODEV, "size=4m,nr_inodes=1k") == 0);
    require(chroot(SCRATCH) == 0 && chdir("/") == 0);
}

static void leave_scratch(void)
{
    require(fchdir(real_root) == 0 && chroot(".") == 0 && fchdir(real_cwd) == 0);
}

/* The linker and the sanitizers choose these names. NOLINTBEGIN(bugprone-reserved-identifier) */
pid_t __real_fork(void);
pid_t __wrap_fork(void);
void __wrap_give_up(const char *format, ...);
void __asan_on_error(void);
void __ubsan_on_report(void);

pid_t __wrap_fork(void)
{
    errno = EAGAIN;
    return -1;
}

void __wrap_give_up(const char *format, ...)
{
    longjmp(given_up, 1);
}

/* A report needs the real files, to name functions and to save the input. */
void __asan_on_error(void)
{
    leave_scratch();
}

void __ubsan_on_report(void)
{
    leave_scratch();
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void map_to_root(const char *map_path, unsigned id)
{
    scoped_fd int map = open(map_path, O_WRONLY);
    require(dprintf(map, "0 %u 1", id) > 0);
}

/* Goes on as process 1 of new namespaces, where the guest's signals to everyone reach no one. */
static void confine(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    require(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET) == 0);
    scoped_fd int may_set_groups = open("/proc/self/setgroups", O_WRONLY);
    require(file_write_all(may_set_groups, bytes_of("deny")));
    map_to_root("/proc/self/uid_map", user);
    map_to_root("/proc/self/gid_map", group);
    pid_t child = __real_fork();
    if (child != 0) {
        int status;
        require(waitpid(child, &status, 0) == child);
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
    }
    require(getpid() == 1 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    require(mount("proc", "/proc", "proc", 0, NULL) == 0);
    real_root = open("/", O_PATH);
    real_cwd = open(".", O_PATH);
    signal(SIGPIPE, SIG_IGN);
}

static void add_command(uint32_t channel)
{
    put_run(&next_payload, &(struct run){.argv = (const char *[]){"sh", "-c", "true", NULL},
                                         .env = (const char *[]){"A=b", NULL},
                                         .user = "0:0",
                                         .timeout = 1,
                                         .err = {4, 4}});
    add_frame(channel, FRAME_RUN);
    add_data(channel, FRAME_DATA, "input");
    put_signal(&next_payload, (struct signal){SIGTERM, true});
    add_frame(channel, FRAME_SIGNAL);
    add_frame(channel, FRAME_DONE);
}

static void add_transfers(uint32_t channel)
{
    put_text(&next_payload, "tree");
    add_frame(channel, FRAME_IMPORT);
    add_tree(channel);
    put_text(&next_payload, "tree/folder/file");
    put_number(&next_payload, 100);
    add_frame(channel + 1, FRAME_READ);
    put_text(&next_payload, "tree");
    put_selection(&next_payload,
                  &(struct selection){NULL, (const char *[]){"*.o", NULL}, 10, 100, false});
    add_frame(channel + 2, FRAME_EXPORT);
    put_number(&next_payload, 1);
    add_frame(channel + 2, FRAME_CREDIT);
}

static void add_snapshot(uint32_t channel)
{
    scoped_buffer struct buffer record = {0};
    put_text(&next_payload, "/work");
    put_number(&next_payload, false);
    add_frame(channel, FRAME_UNPACK);
    put_text(&record, ARCHIVE_FORMAT);
    put_record(&next_payload, RECORD_FORMAT, &record);
    put_node(&record, &(struct node){.path = "/work", .mode = S_IFDIR | 0755});
    put_record(&next_payload, RECORD_NODE, &record);
    put_text(&record, "file");
    put_record(&next_payload, RECORD_NAME, &record);
    put_node(&record, &(struct node){.path = "/work/file", .mode = S_IFREG, .size = 9000});
    put_record(&next_payload, RECORD_NODE, &record);
    put_number(&record, 5000);
    put_text(&record, "data");
    put_record(&next_payload, RECORD_DATA, &record);
    put_node(&record, &(struct node){.path = "/a/twin", .twin = "/work/file", .mode = S_IFREG});
    put_record(&next_payload, RECORD_NODE, &record);
    add_frame(channel, FRAME_DATA);
    add_frame(channel, FRAME_DONE);

    put_number(&next_payload, true);
    put_number(&next_payload, 0);
    add_frame(channel + 1, FRAME_PACK);
    put_text(&next_payload, "/work");
    add_frame(channel + 1, FRAME_DONE);
}

static void add_small_requests(uint32_t channel)
{
    for (enum frame_type type = FRAME_LISTEN; type <= FRAME_ROUTE; type++) {
        put_number(&next_payload, 0);
        add_frame(channel + (type != FRAME_ACCEPT), type);
    }
    for (enum frame_type type = FRAME_TERMINAL; type <= FRAME_HEARTBEAT; type++)
        if (type != FRAME_PACK && type != FRAME_UNPACK)
            add_frame(channel + 1, type);
    add_data(channel, FRAME_DATA, "reply");
}

void fuzz_start(void)
{
    void (*const requests[])(uint32_t) = {add_command, add_transfers, add_snapshot,
                                          add_small_requests};
    for (size_t i = 0; i < COUNT(requests); i++) {
        put_setup(&next_payload,
                  &(struct setup){.cwd = "/work", .disk = MIB, .volumes = "/work\n"});
        add_frame(1, FRAME_SETUP);
        requests[i](2);
        add_frame(2, FRAME_CLOSE);
        end_example();
    }
    confine();
    processes_init(command_note_exit);
}

static void advance_jobs(void)
{
    struct job *job;
    LIST_FOREACH (job, &jobs, link) {
        poll(job->watches, JOB_WATCHES, 0);
        if (job->ops->advance)
            job->ops->advance(job);
    }
    jobs_sweep();
}

static void serve(struct buffer *from_host)
{
    if (setjmp(given_up))
        return;
    for (struct frame frame; frame_take(from_host, FRAME_MAX_REQUEST, &frame) == FRAME_TAKEN;) {
        handle_frame(&frame);
        advance_jobs();
    }
}

void fuzz_one(sbx_bytes input)
{
    scoped_buffer struct buffer from_host = {0};
    buffer_append(&from_host, input);
    enter_scratch();
    serve(&from_host);
    struct job *job;
    LIST_FOREACH (job, &jobs, link)
        job->closed = true;
    /* One turn to let go of what they watch, and one to find that it has ended. */
    advance_jobs();
    advance_jobs();
    mounts_claim(&(struct fields){0});
    leave_scratch();

    /* Closed channels leave nothing behind, and no answer is one that the host would refuse. */
    require(LIST_EMPTY(&jobs));
    require(umount(SCRATCH) == 0);
    for (struct frame frame; buffer_size(&to_host) > 0;) {
        require(frame_take(&to_host, FRAME_MAX_DATA, &frame) == FRAME_TAKEN);
        require(frame.type == FRAME_CREDIT || frame_is_flow_controlled(&frame));
    }
}
