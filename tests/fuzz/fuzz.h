/* What a fuzz target and its driver ask of each other. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

/* The target's. It starts by giving its examples, and aborts on an input that shows a fault. */
void fuzz_start(void);
void fuzz_one(sbx_bytes input);

/* The driver's: takes a copy of an input that is worth mutating. */
void fuzz_example(sbx_bytes input);

#define require(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Takes a byte off the front, with which an input makes a choice. */
static inline size_t take_choice(sbx_bytes *input, size_t choices)
{
    if (input->size == 0)
        return 0;
    unsigned char choice = (unsigned char)*input->data;
    *input = bytes_after(*input, 1);
    return choice % choices;
}
