/* Starting a program that stays, and says on its descriptor 3 when it is ready. */
#pragma once

#include "base/program.h"

struct helper {
    struct program program;
    double seconds_to_start;
    sbx_code failure_code; /* if it ends before it is ready */
    const char *failure;   /* which its own output then follows */

    /* Filled in once it is ready. */
    pid_t pid;
    int channel; /* the other end of its descriptor 3, for the caller to close */
    char greeting[32];
};

/* If this fails, the program is not left running. */
bool helper_start(sbx_loop *loop, struct helper *helper, sbx_error *error);
