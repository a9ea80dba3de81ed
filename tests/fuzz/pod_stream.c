/* The WebSocket from a pod. However it is split, it reads as it does whole. */
#include "fuzz.h"

#include "engine/kubernetes/stream.h"

#define MOST_COMPLAINTS KIB
#define LONGEST_CONTROL_FRAME (10 + 127)

void fuzz_start(void)
{
    static const char stream[] = "\3"
                                 "\x82\1\1"
                                 "\x82\3\1ab"
                                 "\x02\0"
                                 "\x89\2hi"
                                 "\x80\x7e\0\3\1cd"
                                 "\x82\5\2oops"
                                 "\x82\x7f\0\0\0\0\0\0\0\3\1ef"
                                 "\x88\0"
                                 "\x82\5\1late";
    const sbx_bytes example = {stream, sizeof stream - 1};
    struct unframer state = {0};
    scoped_buffer struct buffer out = {0};
    buffer_append(&state.raw, bytes_after(example, 1));
    unframe(&state, &out);
    require(equal(buffer_text(&out), "abcdef") && equal(buffer_text(&state.complaints), "oops"));
    buffer_free(&state.raw);
    buffer_free(&state.complaints);
    fuzz_example(example);
}

static void read_in_steps(sbx_bytes stream, size_t step, struct buffer *out)
{
    struct unframer state = {0};
    for (size_t size; stream.size > 0 && !state.has_ended; stream = bytes_after(stream, size)) {
        size = smaller(step, stream.size);
        buffer_append(&state.raw, (sbx_bytes){stream.data, size});
        unframe(&state, out);
        require(state.has_ended || buffer_size(&state.raw) < LONGEST_CONTROL_FRAME);
        require(buffer_size(&state.complaints) <= MOST_COMPLAINTS);
    }
    buffer_free(&state.raw);
    buffer_free(&state.complaints);
}

void fuzz_one(sbx_bytes input)
{
    size_t step = 1 + take_choice(&input, 256);
    scoped_buffer struct buffer whole = {0};
    scoped_buffer struct buffer pieced = {0};
    read_in_steps(input, SIZE_MAX, &whole);
    read_in_steps(input, step, &pieced);
    require(buffer_size(&pieced) == buffer_size(&whole));
    require(memcmp(buffer_text(&pieced), buffer_text(&whole), buffer_size(&whole)) == 0);
}
