/* fuzz-NAME ROUNDS [SEED]: runs a target on its examples, and then on seeded mutations of them. */
#include "fuzz.h"

#include "../core/random.h"

#define MOST_EDITS 4
#define LONGEST_PIECE 24

static struct buffer examples[64];
static size_t example_count;
static uint64_t state;

void fuzz_example(sbx_bytes input)
{
    require(example_count < COUNT(examples) && input.size > 0);
    buffer_append(&examples[example_count++], input);
}

static size_t below(size_t limit)
{
    require(limit > 0);
    return next_random(&state, limit);
}

static sbx_bytes any_example(void)
{
    return buffer_bytes(&examples[below(example_count)]);
}

/* One byte, or a piece of an example. It goes in beside what is there, or over it, or cuts it. */
static void edit(struct buffer *input)
{
    scoped_buffer struct buffer rest = *input;
    *input = (struct buffer){0};
    buffer_append(input, buffer_consume(&rest, below(buffer_size(&rest) + 1)));

    sbx_bytes piece = any_example();
    piece = bytes_after(piece, below(piece.size));
    piece.size = smaller(piece.size, below(LONGEST_PIECE));
    const char byte = (char)below(256);
    if (below(2))
        piece = (sbx_bytes){&byte, 1};
    buffer_append(input, piece);

    const size_t dropped[] = {0, piece.size, piece.size, below(LONGEST_PIECE)};
    buffer_consume(&rest, dropped[below(COUNT(dropped))]);
    buffer_append(input, buffer_bytes(&rest));
}

/* On a copy with no room after it, so that the sanitizer sees a read past the end. */
static void run(sbx_bytes input)
{
    char *exact = malloc(input.size ? input.size : 1);
    require(exact);
    memcpy(exact, input.data, input.size);
    fuzz_one((sbx_bytes){exact, input.size});
    free(exact);
}

int main(int argc, char **argv)
{
    require(argc > 1);
    state = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    fuzz_start();
    require(example_count > 0);
    for (size_t i = 0; i < example_count; i++)
        run(buffer_bytes(&examples[i]));
    for (unsigned long rounds = strtoul(argv[1], NULL, 10); rounds > 0; rounds--) {
        scoped_buffer struct buffer input = {0};
        buffer_append(&input, any_example());
        for (size_t edits = 1 + below(MOST_EDITS); edits > 0; edits--)
            edit(&input);
        run(buffer_bytes(&input));
    }
    return 0;
}
