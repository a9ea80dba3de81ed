/* The host against a guest that lies. Each lie loses the sandbox, and nothing more. */
#include "socket_engine.h"

#include "base/file.h"
#include "sandbox/sandbox.h"
#include "wire/message.h"

/* Channels are numbered in order, and the set-up takes the first. */
#define FIRST_CALL 2

static sbx_sandbox *sandbox;

static void say(uint32_t channel, enum frame_type type, sbx_bytes payload)
{
    scoped_buffer struct buffer frame = {0};
    frame_put(&frame, &(struct frame){channel, type, payload});
    assert_true(file_write_all(rig.guest_end, buffer_bytes(&frame)));
}

static void say_entry(const char *path, uint64_t size)
{
    scoped_buffer struct buffer payload = {0};
    put_entry(&payload, &(struct entry){.kind = ENTRY_FILE, .path = path, .size = size});
    say(FIRST_CALL, FRAME_ENTRY, buffer_bytes(&payload));
}

static int open_sandbox(void **state)
{
    rig_set_up(state);
    say(1, FRAME_DONE, bytes_of(""));
    sandbox = sbx_sandbox_open(&rig.image, &(sbx_sandbox_options){0}, &rig.error);
    return !sandbox;
}

static int free_sandbox(void **state)
{
    sbx_sandbox_free(sandbox);
    return rig_tear_down(state);
}

static void assert_exec_loses_the_sandbox(void)
{
    const sbx_command command = {.argv = (const char *[]){"true", NULL}, .max_stdout = 4};
    assert_null(sbx_exec(sandbox, &command, &rig.error));
    assert_int_equal(rig.error.code, SBX_SANDBOX_LOST);
    assert_int_equal(rig.error.blame, SBX_BLAME_INFRASTRUCTURE);
    assert_false(sbx_sandbox_pause(sandbox, &rig.error));
}

static void an_endless_frame(void **state)
{
    assert_true(file_write_all(rig.guest_end, bytes_of("\xff\xff\xff\x7f garbage")));
    assert_exec_loses_the_sandbox();
}

static void a_request_of_its_own(void **state)
{
    say(FIRST_CALL, FRAME_RUN, bytes_of(""));
    assert_exec_loses_the_sandbox();
}

static void more_output_than_the_cap(void **state)
{
    say(FIRST_CALL, FRAME_DATA, bytes_of("12345"));
    assert_exec_loses_the_sandbox();
}

static void an_ending_that_is_cut_short(void **state)
{
    say(FIRST_CALL, FRAME_DONE, bytes_of("short"));
    assert_exec_loses_the_sandbox();
}

static void credit_for_what_was_never_sent(void **state)
{
    say(FIRST_CALL, FRAME_CREDIT, bytes_of("\1\1\1\1\1\1\1\1"));
    assert_exec_loses_the_sandbox();
}

static void more_than_the_window_while_nobody_reads(void **state)
{
    static const char chunk[FRAME_MAX_DATA];
    struct reader *reader = sandbox_reader(sandbox, "/", &(struct selection){0}, &rig.error);
    for (size_t sent = 0; sandbox->link.failure.code == SBX_OK; sent += sizeof chunk) {
        assert_in_range(sent, 0, 2 * FLOW_WINDOW);
        say(FIRST_CALL, FRAME_DATA, (sbx_bytes){chunk, sizeof chunk});
        loop_sleep(rig.engine.loop, 0.01, &rig.error);
    }
    reader_free(reader);
}

static void more_of_a_file_than_was_allowed(void **state)
{
    size_t size;
    say(FIRST_CALL, FRAME_DATA, bytes_of("12345"));
    assert_null(sbx_read(sandbox, "file", 4, &size, &rig.error));
    assert_int_equal(rig.error.code, SBX_SANDBOX_LOST);
}

static void blaming_the_engine(void **state)
{
    scoped_buffer struct buffer payload = {0};
    put_number(&payload, SBX_NO_ENGINE);
    put_text(&payload, "not my fault");
    say(FIRST_CALL, FRAME_FAILED, buffer_bytes(&payload));
    assert_false(sbx_sandbox_pause(sandbox, &rig.error));
    assert_int_equal(rig.error.code, SBX_SYSTEM);
    assert_int_equal(rig.error.blame, SBX_BLAME_MODEL);
}

static void paths_that_leave_the_tree(void **state)
{
    static const char *const paths[] = {"../up", "/etc/passwd", "a/../../b", "a//b", "."};
    const struct selection selection = {.max_entries = 100};
    struct reader *reader = sandbox_reader(sandbox, "/", &selection, &rig.error);
    struct entry entry;
    for (size_t i = 0; i < COUNT(paths); i++) {
        say_entry(paths[i], 0);
        assert_false(reader_next(reader, &entry, &rig.error));
        assert_int_equal(rig.error.code, SBX_BAD_PATH);
    }
    reader_free(reader);
}

static void a_million_entries(void **state)
{
    const struct selection selection = {.max_entries = 100000};
    struct reader *reader = sandbox_reader(sandbox, "/", &selection, &rig.error);
    struct entry entry;
    size_t accepted = 0;
    for (say_entry("again", 0); reader_next(reader, &entry, &rig.error); say_entry("again", 0)) {
        char credits[64];
        assert_in_range(++accepted, 0, 1000000);
        recv(rig.guest_end, credits, sizeof credits, MSG_DONTWAIT);
    }
    assert_int_equal(rig.error.code, SBX_TOO_MANY);
    assert_int_equal(accepted, 100000);
    reader_free(reader);
}

static void a_file_longer_than_it_was_declared(void **state)
{
    const struct selection selection = {.max_entries = 1, .max_bytes = 2};
    struct reader *reader = sandbox_reader(sandbox, "/", &selection, &rig.error);
    struct entry entry;
    sbx_bytes chunk;
    say_entry("file", 2);
    say(FIRST_CALL, FRAME_DATA, bytes_of("123"));
    assert_true(reader_next(reader, &entry, &rig.error));
    assert_false(reader_read(reader, &chunk, &rig.error));
    reader_free(reader);
}

#define LIE(test) cmocka_unit_test_setup_teardown(test, open_sandbox, free_sandbox)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIE(an_endless_frame),
        LIE(a_request_of_its_own),
        LIE(more_output_than_the_cap),
        LIE(an_ending_that_is_cut_short),
        LIE(credit_for_what_was_never_sent),
        LIE(more_than_the_window_while_nobody_reads),
        LIE(more_of_a_file_than_was_allowed),
        LIE(blaming_the_engine),
        LIE(paths_that_leave_the_tree),
        LIE(a_million_entries),
        LIE(a_file_longer_than_it_was_declared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
