/* A sandbox's options in the engine's terms. The closed defaults are all here. */
#include "engine/docker/container.h"

#include "base/path.h"
#include "base/program.h"
#include "engine/guest.h"
#include "wire/capabilities.h"
#include "wire/network.h"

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

/* An engine gives capabilities to root alone. */
static bool starts_as_root(const struct sandbox_settings *settings)
{
    return settings->capabilities || settings->routed || settings->restores;
}

#define NAME_OF(capability) #capability,

/* What the guest starts with. It hands on no more than CONTAINER_CAPABILITIES. */
static void add_capabilities(cJSON *host, const struct sandbox_settings *settings)
{
    scoped_buffer struct buffer names = {0};
    if (settings->capabilities)
        add_words(&names, (const char *[]){CONTAINER_CAPABILITIES(NAME_OF) "SYS_PTRACE", NULL});
    else if (starts_as_root(settings))
        add_words(&names, (const char *[]){"DAC_OVERRIDE", "NET_BIND_SERVICE", "SETGID", "SETPCAP",
                                           "SETUID", NULL});
    if (settings->restores && !settings->capabilities)
        add_words(&names, (const char *[]){"CHOWN", "FOWNER", "FSETID", "SETFCAP", NULL});
    if (settings->routed)
        add_word(&names, "NET_ADMIN");
    json_add_list(host, "CapDrop", (const char *[]){"ALL", NULL});
    json_add_list(host, "CapAdd", finish_words(&names));
}

/* Root may write these with no capability, and so have the guest slowed or killed first. */
static const char *const guest_switches[] = {
    "/proc/1/autogroup",
    "/proc/1/oom_adj",
    "/proc/1/oom_score_adj",
    "/proc/1/task/1/oom_adj",
    "/proc/1/task/1/oom_score_adj",
    NULL,
};

/* Any list of read-only paths takes the place of this one, which is Docker's own. */
static const char *const kernel_switches[] = {
    "/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger", NULL,
};

static void add_security(cJSON *host, const struct docker *docker,
                         const struct sandbox_settings *settings)
{
    cJSON *security = cJSON_AddArrayToObject(host, "SecurityOpt");
    if (!settings->capabilities)
        cJSON_AddItemToArray(security, cJSON_CreateString("no-new-privileges"));
    if (docker->is_podman) {
        for (const char *const *path = guest_switches; *path; path++)
            cJSON_AddItemToArray(security, cJSON_CreateString(path_of("mask=%s", *path).text));
        return;
    }
    scoped_buffer struct buffer paths = {0};
    add_words(&paths, kernel_switches);
    add_words(&paths, guest_switches);
    json_add_list(host, "ReadonlyPaths", finish_words(&paths));
}

static void add_tun_device(cJSON *host)
{
    cJSON *device = cJSON_CreateObject();
    cJSON_AddStringToObject(device, "PathOnHost", TUN_DEVICE);
    cJSON_AddStringToObject(device, "PathInContainer", TUN_DEVICE);
    cJSON_AddStringToObject(device, "CgroupPermissions", "rw");
    cJSON_AddItemToArray(cJSON_AddArrayToObject(host, "Devices"), device);
}

static void add_host_config(cJSON *definition, const struct docker *docker,
                            const sbx_sandbox_options *options,
                            const struct sandbox_settings *settings)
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
    add_capabilities(host, settings);
    add_security(host, docker, settings);
    if (opens_low_ports(settings))
        cJSON_AddStringToObject(cJSON_AddObjectToObject(host, "Sysctls"),
                                "net.ipv4.ip_unprivileged_port_start", "0");
    /* sudo complains of a host name that does not resolve, and a service may bind to it. */
    const char *own_name = settings->routed ? "sandbox:" ROUTED_OWN_TEXT : "sandbox:127.0.0.1";
    if (settings->routed || (settings->capabilities && !options->network))
        json_add_list(host, "ExtraHosts", (const char *[]){own_name, NULL});
    if (settings->routed)
        add_tun_device(host);
    cJSON_AddBoolToObject(host, "ReadonlyRootfs", options->read_only);
    add_limits(host, &options->limits);
    add_mounts(host, options);
}

cJSON *container_definition(const struct docker *docker, const struct image_facts *image,
                            const sbx_sandbox_options *options,
                            const struct sandbox_settings *settings)
{
    const sbx_engine *engine = &docker->engine;
    const struct path memory = path_of("%" PRIu64, options->limits.memory);
    const char *user = options->user ? options->user : "";
    scoped_buffer struct buffer arguments = {0};
    add_words(&arguments, (const char *[]){GUEST_WATCH_MEMORY, memory.text, NULL});
    if (starts_as_root(settings)) {
        user = "0:0";
        add_arguments_of_root(&arguments, image, options, settings);
    }

    cJSON *definition = cJSON_CreateObject();
    cJSON_AddStringToObject(definition, "Image", image->id);
    json_add_list(definition, "Entrypoint", (const char *[]){GUEST_PROGRAM, NULL});
    json_add_list(definition, "Cmd", finish_words(&arguments));
    json_add_list(cJSON_AddObjectToObject(definition, "Healthcheck"), "Test",
                  (const char *[]){"NONE", NULL});
    cJSON_AddStringToObject(definition, "Hostname", "sandbox");
    cJSON_AddStringToObject(definition, "User", user);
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
    add_host_config(definition, docker, options, settings);
    return definition;
}
