/* A sandbox's options in the engine's terms. The closed defaults are all here. */
#include "engine/docker/container.h"

#include "engine/guest.h"

#include <inttypes.h>

static void add_limits(cJSON *host, const sbx_limits *limits)
{
    uint64_t with_guest = limits->pids + 1;
    cJSON_AddNumberToObject(host, "PidsLimit", (double)with_guest);
    cJSON_AddNumberToObject(host, "Memory", (double)limits->memory);
    cJSON_AddNumberToObject(host, "MemorySwap", (double)limits->memory);
    /* Unlike NanoCpus, a quota may be above what the machine has. */
    cJSON_AddNumberToObject(host, "CpuPeriod", CPU_PERIOD_MICROSECONDS);
    cJSON_AddNumberToObject(host, "CpuQuota", round(limits->cpus * CPU_PERIOD_MICROSECONDS));
}

static void add_tmpfs(cJSON *mounts, const sbx_tmpfs *tmpfs)
{
    char settings[64];
    snprintf(settings, sizeof settings, "rw,exec,nosuid,nodev,mode=1777,size=%" PRIu64,
             tmpfs->size);
    if (!json_field(mounts, tmpfs->path))
        cJSON_AddStringToObject(mounts, tmpfs->path, settings);
}

static void add_mounts(cJSON *host, const sbx_sandbox_options *options)
{
    cJSON *in_memory = cJSON_AddObjectToObject(host, "Tmpfs");
    for (size_t i = 0; i < options->tmpfs_count; i++)
        add_tmpfs(in_memory, &options->tmpfs[i]);
    if (options->read_only)
        add_tmpfs(in_memory, &(sbx_tmpfs){GUEST_SPARE_HOME, SPARE_HOME_SIZE});

    cJSON *binds = cJSON_AddArrayToObject(host, "Mounts");
    for (size_t i = 0; i < options->mount_count; i++) {
        cJSON *bind = cJSON_CreateObject();
        cJSON_AddStringToObject(bind, "Type", "bind");
        cJSON_AddStringToObject(bind, "Source", options->mounts[i].source);
        cJSON_AddStringToObject(bind, "Target", options->mounts[i].target);
        cJSON_AddBoolToObject(bind, "ReadOnly", !options->mounts[i].writable);
        cJSON_AddItemToArray(binds, bind);
    }
}

static void add_host_config(cJSON *definition, const sbx_sandbox_options *options)
{
    cJSON *host = cJSON_AddObjectToObject(definition, "HostConfig");
    cJSON_AddTrueToObject(host, "AutoRemove");
    cJSON_AddFalseToObject(host, "Init");
    /* A log driver would copy the whole conversation with the guest to the engine's disk. */
    cJSON_AddStringToObject(cJSON_AddObjectToObject(host, "LogConfig"), "Type", "none");
    cJSON_AddStringToObject(host, "NetworkMode", options->network ? "bridge" : "none");
    cJSON_AddStringToObject(host, "IpcMode", "private");
    /* The guest reads its own cgroup's counters at /sys/fs/cgroup. */
    cJSON_AddStringToObject(host, "CgroupnsMode", "private");
    json_add_list(host, "CapDrop", (const char *[]){"ALL", NULL});
    json_add_list(host, "SecurityOpt", (const char *[]){"no-new-privileges", NULL});
    cJSON_AddBoolToObject(host, "ReadonlyRootfs", options->read_only);
    add_limits(host, &options->limits);
    add_mounts(host, options);
}

cJSON *container_definition(const struct docker *docker, const struct image_facts *image,
                            const sbx_sandbox_options *options)
{
    const sbx_engine *engine = &docker->engine;
    char memory[24];
    snprintf(memory, sizeof memory, "%" PRIu64, options->limits.memory);
    const char *const watch_memory[] = {GUEST_WATCH_MEMORY, memory, NULL};

    cJSON *definition = cJSON_CreateObject();
    cJSON_AddStringToObject(definition, "Image", image->id);
    json_add_list(definition, "Entrypoint", (const char *[]){GUEST_PROGRAM, NULL});
    json_add_list(definition, "Cmd", docker->is_podman ? watch_memory : NULL);
    json_add_list(cJSON_AddObjectToObject(definition, "Healthcheck"), "Test",
                  (const char *[]){"NONE", NULL});
    cJSON_AddStringToObject(definition, "Hostname", "sandbox");
    cJSON_AddStringToObject(definition, "User", options->user ? options->user : "");
    json_add_list(definition, "Env", options->env);

    /* With StdinOnce, our end of the stream closing is the guest's end of input. */
    static const char *const switches[] = {"OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout",
                                           "AttachStderr"};
    for (size_t i = 0; i < COUNT(switches); i++)
        cJSON_AddTrueToObject(definition, switches[i]);

    cJSON *labels = cJSON_AddObjectToObject(definition, "Labels");
    json_add_settings(labels, options->labels);
    cJSON_AddStringToObject(labels, LABEL_RUN, engine->run);
    owner_add_labels(&engine->owner, labels);
    add_host_config(definition, options);
    return definition;
}
