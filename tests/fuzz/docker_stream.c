/* Docker's stream of a container's output. However it is split, it reads as it does whole. */
#include "fuzz.h"

#include "engine/docker/attach.h"

#define HEADER_SIZE 8
#define MOST_COMPLAINTS KIB

void fuzz_start(void)
{
    static const char stream[] = "\3"
                                 "\1\0\0\0\0\0\0\2ab"
                                 "\1\0\0\0\0\0\0\0"
                                 "\2\0\0\0\0\0\0\4oops"
                                 "\3\0\0\0\0\0\0\4gone"
                                 "\1\0\0\0\0\1\0\0long";
    fuzz_example((sbx_bytes){stream, sizeof stream - 1});
}

/* The format as the Engine API describes it, with no state to get wrong. */
static bool read_whole(sbx_bytes stream, struct buffer *out)
{
    while (stream.size >= HEADER_SIZE) {
        const unsigned char *header = (const unsigned char *)stream.data;
        if (header[0] > 3 || header[1] || header[2] || header[3])
            return false;
        size_t size = 0;
        for (int i = 4; i < HEADER_SIZE; i++)
            size = size << 8 | header[i];
        stream = bytes_after(stream, HEADER_SIZE);
        size = smaller(size, stream.size);
        if (header[0] == STDOUT_FILENO)
            buffer_append(out, (sbx_bytes){stream.data, size});
        stream = bytes_after(stream, size);
    }
    return true;
}

void fuzz_one(sbx_bytes input)
{
    size_t step = 1 + take_choice(&input, 256);
    scoped_buffer struct buffer expected = {0};
    bool well_formed = read_whole(input, &expected);

    struct demultiplexer sorter = {0};
    scoped_buffer struct buffer out = {0};
    bool accepted = true;
    for (size_t size; accepted && input.size > 0; input = bytes_after(input, size)) {
        size = smaller(step, input.size);
        buffer_append(&sorter.raw, (sbx_bytes){input.data, size});
        accepted = demultiplex(&sorter, &out);
        require(!accepted || buffer_size(&sorter.raw) < HEADER_SIZE);
        require(buffer_size(&sorter.complaints) <= MOST_COMPLAINTS);
    }
    require(accepted == well_formed);
    require(buffer_size(&out) == buffer_size(&expected));
    require(memcmp(buffer_text(&out), buffer_text(&expected), buffer_size(&out)) == 0);
    buffer_free(&sorter.raw);
    buffer_free(&sorter.complaints);
}
