#include "guest/memory.h"

#include "base/common.h"
#include "wire/message.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#define FILES_IN_MEMORY "\nshmem "

static int statistics = -1;
static uint64_t threshold;
static bool was_short;

void memory_watch_start(uint64_t limit)
{
    threshold = limit / 2;
    statistics = open("/sys/fs/cgroup/memory.stat", O_RDONLY | O_CLOEXEC);
    if (statistics < 0)
        statistics = open("/sys/fs/cgroup/memory/memory.stat", O_RDONLY | O_CLOEXEC);
}

void memory_watch(void)
{
    if (statistics < 0)
        return;
    char text[1024] = "";
    const char *found =
        pread(statistics, text, sizeof text - 1, 0) > 0 ? strstr(text, FILES_IN_MEMORY) : NULL;
    bool is_short = found && strtoull(found + strlen(FILES_IN_MEMORY), NULL, 10) > threshold;
    if (is_short != was_short)
        fputs(is_short ? GUEST_MEMORY_SHORT : GUEST_MEMORY_EASED, stderr);
    was_short = is_short;
}
