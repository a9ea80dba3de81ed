/* Small things that every part of the core uses. */
#pragma once

#include <sbx.h>

#include <string.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* A Lua error skips cleanup attributes, so the scoped_* macros are not for frames that call Lua. */
#define scoped_fd __attribute__((cleanup(close_fd)))

static inline void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Hands a descriptor over from a scoped variable. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline bool equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether a path is the folder, or lies in it. */
static inline bool is_within(const char *path, const char *folder)
{
    return starts_with(path, folder) && strchr("/", path[strlen(folder)]);
}

static inline sbx_bytes bytes_of(const char *text)
{
    return (sbx_bytes){text, strlen(text)};
}

static inline sbx_bytes bytes_after(sbx_bytes bytes, size_t skipped)
{
    return (sbx_bytes){bytes.data + skipped, bytes.size - skipped};
}

static inline double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline double system_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return seconds_of(time);
}

/*
 * Monotonic seconds, without those in which this process was stopped. Deadlines are on this clock
 * unless they say otherwise, and INFINITY means none. The host and the guest each define it.
 */
double now(void);
