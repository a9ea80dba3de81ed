/* cmocka, with the headers that it wants included first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* the core has its own */

#include "base/common.h"

#define assert_bytes_equal(bytes, text)                                                            \
    do {                                                                                           \
        sbx_bytes actual = (bytes);                                                                \
        assert_int_equal(actual.size, strlen(text));                                               \
        assert_memory_equal(actual.data, text, actual.size);                                       \
    } while (0)
