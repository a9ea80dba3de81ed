#include "engine/owner.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/path.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#define STATE_FIELD 3
#define START_TIME_FIELD 22

static bool describe_process(long pid, struct owner *owner)
{
    char path[48];
    scoped_buffer struct buffer scratch = {0};
    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    const char *started = proc_stat_field(path, START_TIME_FIELD, &scratch);
    snprintf(owner->process, sizeof owner->process, "%ld@%llu", pid,
             started ? strtoull(started, NULL, 10) : 0);
    return started != NULL;
}

/* It has died, and its parent has yet to notice. */
static bool is_zombie(long pid)
{
    scoped_buffer struct buffer scratch = {0};
    const char *state = proc_stat_field(path_of("/proc/%ld/stat", pid).text, STATE_FIELD, &scratch);
    return state && *state == 'Z';
}

/* The name tells apart machines cloned with their id, and those that have none. */
static struct sha256 hash_machine(void)
{
    scoped_buffer struct buffer facts = {0};
    sbx_error has_no_id;
    struct utsname system = {0};
    uname(&system);
    file_read("/etc/machine-id", KIB, &facts, &has_no_id);
    buffer_printf(&facts, " %s %u", system.nodename, getuid());
    return sha256(buffer_bytes(&facts));
}

struct owner owner_self(void)
{
    struct owner self;
    scoped_buffer struct buffer place = {0};
    sbx_error error;
    struct stat pids = {0};
    /* Without both, a machine that no other process shares is the safe answer. */
    bool known = file_read("/proc/sys/kernel/random/boot_id", KIB, &place, &error) &&
                 stat("/proc/self/ns/pid", &pids) == 0;
    if (!known)
        buffer_printf(&place, "%s", random_uuid().text);
    snprintf(self.boot, sizeof self.boot, "%.16s", sha256(buffer_bytes(&place)).hex);
    snprintf(self.machine, sizeof self.machine, "%.16s", known ? hash_machine().hex : self.boot);
    buffer_printf(&place, " %lu %u", (unsigned long)pids.st_ino, getuid());
    snprintf(self.host, sizeof self.host, "%.16s", sha256(buffer_bytes(&place)).hex);
    describe_process(getpid(), &self);
    return self;
}

void owner_add_labels(const struct owner *owner, cJSON *labels)
{
    cJSON_AddStringToObject(labels, LABEL_MACHINE, owner->machine);
    cJSON_AddStringToObject(labels, LABEL_BOOT, owner->boot);
    cJSON_AddStringToObject(labels, LABEL_HOST, owner->host);
    cJSON_AddStringToObject(labels, LABEL_OWNER, owner->process);
}

static bool process_lives(const char *process)
{
    long pid = strtol(process, NULL, 10);
    struct owner found;
    if (describe_process(pid, &found))
        return equal(found.process, process) && !is_zombie(pid);
    return pid <= 0 || kill((pid_t)pid, 0) == 0 || errno != ESRCH;
}

enum standing owner_standing(const struct owner *self, const cJSON *labels)
{
    if (equal(json_text(labels, LABEL_HOST), self->host))
        return process_lives(json_text(labels, LABEL_OWNER)) ? STANDING_LIVE : STANDING_DEAD;
    bool of_earlier_boot = equal(json_text(labels, LABEL_MACHINE), self->machine) &&
                           !equal(json_text(labels, LABEL_BOOT), self->boot);
    return of_earlier_boot ? STANDING_DEAD : STANDING_ELSEWHERE;
}
