/* The guest under AddressSanitizer, as process 1 of a namespace of its own, through sbx.h. */
#include "socket_engine.h"

#include "base/file.h"
#include "sandbox/sandbox.h"
#include "wire/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

/* Its root is a small tmpfs that borrows the host's programs, so that it touches nothing real. */
#define CONFINE                                                                                    \
    "mount -t tmpfs -o size=64m none /mnt && cd /mnt && mkdir proc home && cp \"$0\" guest && "    \
    "for d in bin dev lib lib64 usr; do [ ! -e /$d ] || { mkdir $d && mount --rbind /$d $d; }; "   \
    "done && mount -t proc proc proc && HOME=/home exec /usr/sbin/chroot . /guest"

static pid_t guest;

static int start_guest(void **state)
{
    rig_set_up(state);
    guest = fork();
    if (guest == 0) {
        dup2(rig.guest_end, STDIN_FILENO);
        dup2(rig.guest_end, STDOUT_FILENO);
        execlp("unshare", "unshare", "--map-root-user", "--pid", "--mount", "--fork", "sh", "-c",
               CONFINE, CHECKED_GUEST, NULL);
        _exit(127);
    }
    close_fd(&rig.guest_end);
    return 0;
}

static int exit_status_of_guest(void)
{
    int status;
    assert_int_equal(waitpid(guest, &status, 0), guest);
    return WEXITSTATUS(status);
}

static sbx_sandbox *open_sandbox(void)
{
    const sbx_sandbox_options options = {.limits.disk = 8 * MIB};
    sbx_sandbox *sandbox = sbx_sandbox_open(&rig.image, &options, &rig.error);
    assert_non_null(sandbox);
    return sandbox;
}

/* A sanitizer's finding would end the guest with another status. */
static void close_sandbox(sbx_sandbox *sandbox)
{
    assert_true(sbx_sandbox_close(sandbox, &rig.error));
    sbx_sandbox_free(sandbox);
    assert_int_equal(exit_status_of_guest(), 0);
}

static sbx_result *sh(sbx_sandbox *sandbox, const char *script, sbx_command command)
{
    command.argv = (const char *[]){"sh", "-c", script, NULL};
    sbx_result *result = sbx_exec(sandbox, &command, &rig.error);
    assert_non_null(result);
    return result;
}

static void runs_commands(void **state)
{
    static const char input[3 * MIB];
    sbx_sandbox *sandbox = open_sandbox();
    sbx_result *result = sh(sandbox, "wc -c >&2; seq 1000000; sleep 600 & exit 3",
                            (sbx_command){.input = {input, sizeof input}, .max_stdout = 16});
    assert_int_equal(result->code, 3);
    assert_bytes_equal(result->out.kept, "1\n2\n3\n4\n1000000\n");
    assert_bytes_equal(result->err.kept, "3145728\n");
    sbx_result_free(result);

    result = sh(sandbox, "setsid sleep 600 & yes", (sbx_command){.timeout = 0.2});
    assert_true(result->timed_out);
    sbx_result_free(result);

    assert_true(sbx_sandbox_pause(sandbox, &rig.error));
    assert_true(sbx_sandbox_resume(sandbox, &rig.error));
    assert_true(sbx_sandbox_kill_all(sandbox, &rig.error));

    result = sh(sandbox, "while :; do head -c 1M /dev/zero > $((i += 1)); done", (sbx_command){0});
    assert_true(result->disk_full);
    sbx_result_free(result);
    close_sandbox(sandbox);
}

static void moves_files_and_trees(void **state)
{
    size_t size;
    sbx_sandbox *sandbox = open_sandbox();
    assert_true(sbx_write(sandbox, "tree/folder/file", bytes_of("content"), &rig.error));
    char *content = sbx_read(sandbox, "/home/tree/folder/file", 7, &size, &rig.error);
    assert_string_equal(content, "content");
    free(content);
    assert_null(sbx_read(sandbox, "tree", 7, &size, &rig.error));
    assert_string_equal(sbx_code_name(rig.error.code), "is_folder");
    sbx_result_free(
        sh(sandbox, "ln -s folder tree/link; seq 400000 > tree/large", (sbx_command){0}));

    const struct selection selection = {NULL, (const char *[]){"*.o", NULL}, 100, 4 * MIB};
    struct reader *reader = sandbox_reader(sandbox, "tree", &selection, &rig.error);
    struct writer *writer = sandbox_writer(sandbox, "copy", &rig.error);
    for (struct entry entry; reader_next(reader, &entry, &rig.error) && entry.kind != ENTRY_END;) {
        assert_true(writer_add(writer, &entry, &rig.error));
        for (sbx_bytes chunk; reader_read(reader, &chunk, &rig.error) && chunk.size > 0;)
            assert_true(writer_write(writer, chunk, &rig.error));
    }
    assert_true(writer_finish(writer, &rig.error));
    reader_free(reader);
    writer_free(writer);

    sbx_result *result = sh(sandbox, "diff -r --no-dereference tree copy", (sbx_command){0});
    assert_int_equal(result->code, 0);
    sbx_result_free(result);
    close_sandbox(sandbox);
}

static void assert_refused(const void *made, const char *part)
{
    assert_null(made);
    assert_int_equal(rig.error.code, SBX_INVALID);
    assert_int_equal(rig.error.blame, SBX_BLAME_CALLER);
    assert_non_null(strstr(rig.error.message, part));
}

static void takes_settings_by_name(void **state)
{
    const sbx_sandbox_options options = {0};
    const char *settings[] = {"capabilities=container", "capabilities=all", NULL};
    assert_refused(sbx_sandbox_open_with(&rig.image, &options, settings, &rig.error), settings[1]);
    settings[1] = NULL;
    sbx_sandbox *sandbox = sbx_sandbox_open_with(&rig.image, &options, settings, &rig.error);
    assert_true(sandbox && rig.settings.capabilities);

    /* This engine starts its guest without them, whatever it is told. */
    const sbx_command command = {.argv = (const char *[]){"id", "-u", NULL}};
    const char *const refused[][2] = {
        {"owner=0", "owner=0"}, {"user=", "user="}, {"user=7", "'7'"}};
    for (size_t i = 0; i < COUNT(refused); i++) {
        settings[0] = refused[i][0];
        assert_refused(sbx_exec_with(sandbox, &command, settings, &rig.error), refused[i][1]);
    }
    settings[0] = "user=0";
    sbx_result *result = sbx_exec_with(sandbox, &command, settings, &rig.error);
    assert_non_null(result);
    assert_bytes_equal(result->out.kept, "0\n");
    sbx_result_free(result);
    close_sandbox(sandbox);
}

static void exits_when_the_host_is_silent(void **state)
{
    scoped_buffer struct buffer setup = {0};
    scoped_buffer struct buffer frame = {0};
    put_setup(&setup, &(struct setup){.disk = MIB, .patience = 0.1});
    frame_put(&frame, &(struct frame){1, FRAME_SETUP, buffer_bytes(&setup)});
    assert_true(file_write_all(rig.host_end, buffer_bytes(&frame)));
    assert_int_equal(exit_status_of_guest(), 1);

    struct frame answer;
    buffer_clear(&frame);
    buffer_read(&frame, rig.host_end, KIB);
    assert_int_equal(frame_take(&frame, KIB, &answer), FRAME_TAKEN);
    assert_int_equal(answer.type, FRAME_DONE);
}

/* As when the host is stopped for longer than the guest's patience. */
static void blames_no_model_for_a_silent_host(void **state)
{
    sbx_sandbox *sandbox = open_sandbox();
    scoped_buffer struct buffer setup = {0};
    scoped_buffer struct buffer frame = {0};
    put_setup(&setup, &(struct setup){.disk = MIB, .patience = 0.1});
    frame_put(&frame, &(struct frame){1, FRAME_SETUP, buffer_bytes(&setup)});
    assert_true(file_write_all(rig.host_end, buffer_bytes(&frame)));
    assert_int_equal(exit_status_of_guest(), 1);

    const sbx_command command = {.argv = (const char *[]){"true", NULL}};
    assert_null(sbx_exec(sandbox, &command, &rig.error));
    assert_int_equal(rig.error.code, SBX_SANDBOX_LOST);
    assert_int_equal(rig.error.blame, SBX_BLAME_INFRASTRUCTURE);
    sbx_sandbox_free(sandbox);
}

static void refuses_to_run_outside_a_sandbox(void **state)
{
    guest = fork();
    if (guest == 0) {
        dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
        execl(CHECKED_GUEST, CHECKED_GUEST, NULL);
        _exit(127);
    }
    assert_int_equal(exit_status_of_guest(), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(runs_commands, start_guest, rig_tear_down),
        cmocka_unit_test_setup_teardown(moves_files_and_trees, start_guest, rig_tear_down),
        cmocka_unit_test_setup_teardown(takes_settings_by_name, start_guest, rig_tear_down),
        cmocka_unit_test_setup_teardown(exits_when_the_host_is_silent, start_guest, rig_tear_down),
        cmocka_unit_test_setup_teardown(blames_no_model_for_a_silent_host, start_guest,
                                        rig_tear_down),
        cmocka_unit_test(refuses_to_run_outside_a_sandbox),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
