/* The engine's events: how a container's death is heard of, and explained. */
#include "engine/docker/container.h"

#include "wire/message.h"

#include <signal.h>
#include <stdlib.h>

#define SECONDS_TO_HEAR_OF_DEATH 5

/* With cgroup v2, news of the OOM kill can come after news of the death. */
#define SECONDS_TO_HEAR_OF_OOM 1

/* Docker reports every OOM kill in a container, so only one this close to its death explains it. */
#define SECONDS_FROM_OOM_TO_DEATH 5

static void note_event(struct docker *docker, const cJSON *event)
{
    const cJSON *attributes = json_field(json_field(event, "Actor"), "Attributes");
    const char *action = json_text(event, "Action");
    struct container *container;
    LIST_FOREACH (container, &docker->containers, link) {
        if (!equal(container->instance.name, json_text(attributes, "name")))
            continue;
        if (equal(action, "oom")) {
            container->ran_out_of_memory = true;
            container->out_of_memory_at = now();
        } else if (equal(action, "kill")) {
            container->was_killed_by_client |= equal(json_text(attributes, "signal"), "9");
        } else if (equal(action, "die")) {
            container->died = true;
            container->exit_code = (int)strtol(json_text(attributes, "exitCode"), NULL, 10);
        }
        condition_signal(&docker->news);
    }
}

static void watch_events(void *argument)
{
    struct docker *docker = argument;
    scoped_json cJSON *event = NULL;
    sbx_error ended;
    while (api_next_message(docker->events, &event, &ended) && event)
        note_event(docker, event);
    http_close(docker->events);
    docker->events = NULL;
    condition_signal(&docker->news);
}

static bool open_subscription(struct docker *docker, sbx_error *error)
{
    scoped_buffer struct buffer path = {0};
    buffer_printf(&path, "/events");
    api_query_label(&path, LABEL_RUN, docker->engine.run);
    struct http_request request = {
        .method = "GET", .url = buffer_text(&path), .idle_timeout = API_TIMEOUT};
    struct http_call *events = api_open(docker, request, error);
    if (!events || !group_start(&docker->event_watcher, watch_events, docker, error)) {
        http_close(events);
        return false;
    }
    http_allow_silence(events);
    docker->events = events;
    return true;
}

bool events_subscribe(struct docker *docker, sbx_error *error)
{
    if (!mutex_lock(docker->engine.loop, &docker->subscribing, error))
        return false;
    bool subscribed = docker->events || open_subscription(docker, error);
    mutex_unlock(&docker->subscribing);
    return subscribed;
}

static void await_news(struct docker *docker, const bool *heard, double seconds)
{
    sbx_error none;
    double deadline = now() + seconds;
    while (!*heard && docker->events)
        if (!condition_wait(docker->engine.loop, &docker->news, deadline, &none))
            return;
}

static bool warning_stands(const char *said)
{
    for (const char *eased; (eased = strstr(said, GUEST_MEMORY_EASED));)
        said = eased + 1;
    return strstr(said, GUEST_MEMORY_SHORT) != NULL;
}

/*
 * Whether the SIGKILL that ended the container was the OOM killer's. Podman has no such event,
 * and a busy Docker loses it when the container's cgroup is removed first.
 */
static bool was_out_of_memory(struct container *container)
{
    const char *complaints = buffer_text(&container->attachment.output.complaints);
    if (!container->was_killed_by_client && warning_stands(complaints))
        return true;
    if (!container->docker->is_podman)
        await_news(container->docker, &container->ran_out_of_memory, SECONDS_TO_HEAR_OF_OOM);
    return container->ran_out_of_memory;
}

void events_explain_death(struct instance *instance, struct death *death)
{
    struct container *container = (struct container *)instance;
    struct docker *docker = container->docker;
    container->ran_out_of_memory &= now() - container->out_of_memory_at < SECONDS_FROM_OOM_TO_DEATH;
    await_news(docker, &container->died, SECONDS_TO_HEAR_OF_DEATH);
    bool killed = container->died && container->exit_code == 128 + SIGKILL;
    death->out_of_memory = killed && was_out_of_memory(container);

    const char *complaints = buffer_text(&container->attachment.output.complaints);
    if (container->died)
        snprintf(death->detail, sizeof death->detail, "its container ended with status %d%s%s",
                 container->exit_code, *complaints ? ": " : "", complaints);
    else
        snprintf(death->detail, sizeof death->detail, "the engine at %s dropped its stream",
                 docker->engine.address);
}
