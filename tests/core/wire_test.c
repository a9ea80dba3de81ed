/* The parsers and the accounting that both ends of the stream rely on. */
#include "random.h"
#include "testing.h"

#include "engine/docker/attach.h"
#include "wire/capture.h"
#include "wire/frame.h"

static void capture_keeps_head_and_tail_however_the_bytes_are_split(void **state)
{
    char source[400];
    uint64_t random = 1;
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (char)next_random(&random, 256);

    for (int round = 0; round < 2000; round++) {
        size_t total = next_random(&random, sizeof source);
        struct capture capture = {.cap = {next_random(&random, 200), next_random(&random, 200)}};
        scoped_buffer struct buffer head = {0};
        for (size_t at = 0, size; at < total; at += size) {
            size = smaller(1 + next_random(&random, 90), total - at);
            buffer_append(&head, capture_feed(&capture, (sbx_bytes){source + at, size}));
        }
        size_t head_size = smaller(total, capture.cap.head);
        size_t tail_size = smaller(total - head_size, capture.cap.tail);
        assert_int_equal(buffer_size(&head), head_size);
        assert_int_equal(buffer_size(&capture.tail), tail_size);
        assert_memory_equal(buffer_text(&head), source, head_size);
        assert_memory_equal(buffer_text(&capture.tail), source + total - tail_size, tail_size);
        assert_int_equal(capture_overflowed(&capture), head_size + tail_size < total);
        buffer_free(&capture.tail);
    }
}

static void a_frame_is_taken_only_once_it_is_whole(void **state)
{
    scoped_buffer struct buffer sent = {0};
    scoped_buffer struct buffer arrived = {0};
    struct frame frame;
    frame_put(&sent, &(struct frame){7, FRAME_DATA, bytes_of("payload")});
    while (buffer_size(&sent) > 0) {
        assert_int_equal(frame_take(&arrived, 7, &frame), FRAME_INCOMPLETE);
        buffer_append(&arrived, buffer_consume(&sent, 1));
    }
    assert_int_equal(frame_take(&arrived, 6, &frame), FRAME_MALFORMED);
    assert_int_equal(frame_take(&arrived, 7, &frame), FRAME_TAKEN);
    assert_int_equal(frame.channel, 7);
    assert_bytes_equal(frame.payload, "payload");
}

static size_t deliver(struct buffer *wire, struct flow *receiver)
{
    size_t delivered = 0;
    for (struct frame frame; frame_take(wire, FRAME_MAX_DATA, &frame) == FRAME_TAKEN;) {
        assert_true(flow_receive(receiver, &frame));
        delivered += frame_size(&frame);
    }
    return delivered;
}

static void a_sender_waits_for_credit_and_loses_nothing(void **state)
{
    static const char data[4 * FLOW_WINDOW];
    scoped_buffer struct buffer there = {0};
    scoped_buffer struct buffer back = {0};
    struct flow sender = {.out = &there};
    struct flow receiver = {.out = &back};
    flow_send_data(&sender, FRAME_DATA, (sbx_bytes){data, sizeof data});

    size_t total = 0;
    for (size_t delivered; (delivered = deliver(&there, &receiver)) > 0; total += delivered) {
        assert_in_range(delivered, 1, FLOW_WINDOW + FRAME_MAX_DATA + FRAME_HEADER_SIZE);
        flow_consume(&receiver, delivered);
        deliver(&back, &sender);
    }
    assert_int_equal(total, sizeof data + sizeof data / FRAME_MAX_DATA * FRAME_HEADER_SIZE);
    buffer_free(&sender.held);
}

static void a_request_that_is_cut_short_anywhere_is_malformed(void **state)
{
    scoped_buffer struct buffer payload = {0};
    put_run(&payload, &(struct run){.argv = (const char *[]){"ls", "", NULL}, .timeout = 1.5});
    for (size_t size = 0; size <= buffer_size(&payload); size++) {
        struct fields fields = {.rest = {buffer_text(&payload), size}};
        struct run run = take_run(&fields);
        assert_int_equal(fields.malformed, size < buffer_size(&payload));
        if (!fields.malformed)
            assert_true(equal(run.argv[0], "ls") && !run.argv[2] && !run.env && run.timeout == 1.5);
        free_taken_run(&run);
    }
}

static void dockers_stream_is_sorted_however_it_is_split(void **state)
{
    static const char stream[] = "\1\0\0\0\0\0\0\2ab"
                                 "\1\0\0\0\0\0\0\0"
                                 "\2\0\0\0\0\0\0\4oops"
                                 "\1\0\0\0\0\0\0\1c";
    for (size_t step = 1; step < sizeof stream; step++) {
        struct demultiplexer sorter = {0};
        scoped_buffer struct buffer out = {0};
        for (size_t at = 0; at < sizeof stream - 1; at += step) {
            buffer_append(&sorter.raw,
                          (sbx_bytes){stream + at, smaller(step, sizeof stream - 1 - at)});
            assert_true(demultiplex(&sorter, &out));
        }
        assert_string_equal(buffer_text(&out), "abc");
        assert_string_equal(buffer_text(&sorter.complaints), "oops");
        buffer_append(&sorter.raw, bytes_of("HTTP/1.1 200"));
        assert_false(demultiplex(&sorter, &out));
        buffer_free(&sorter.raw);
        buffer_free(&sorter.complaints);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(capture_keeps_head_and_tail_however_the_bytes_are_split),
        cmocka_unit_test(a_frame_is_taken_only_once_it_is_whole),
        cmocka_unit_test(a_sender_waits_for_credit_and_loses_nothing),
        cmocka_unit_test(a_request_that_is_cut_short_anywhere_is_malformed),
        cmocka_unit_test(dockers_stream_is_sorted_however_it_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
