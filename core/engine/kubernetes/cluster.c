#include "engine/kubernetes/cluster.h"

#define MAX_REPLY (256 * MIB)

/* An API server that restarts, or sheds load, is given this long. */
#define SECONDS_OF_RETRIES 10

bool cluster_explain_refusal(int status, const char *body, sbx_error *error)
{
    const char *object = strchr(body, '{');
    scoped_json cJSON *refusal = cJSON_Parse(object ? object : "");
    const char *message = json_text(refusal, "message");
    bool may_pass = status == 429 || strstr(message, "exceeded quota") ||
                    equal(json_text(refusal, "reason"), "Conflict");
    sbx_code code = status == 404   ? SBX_NOT_FOUND
                    : may_pass      ? SBX_TOO_MANY
                    : status >= 500 ? SBX_NO_ENGINE
                                    : SBX_ENGINE;
    if (*message)
        return fail(error, code, "%s", message);
    return fail(error, code, "HTTP %d: %.*s", status, (int)smaller(strcspn(body, "\n"), 300), body);
}

bool cluster_pause(struct cluster *cluster, double began, sbx_error *error)
{
    return loop_sleep(cluster->engine.loop, fmin(0.05 + (now() - began) / 20, 3), error);
}

static bool call_once(struct cluster *cluster, const struct http_request *request,
                      struct buffer *received, sbx_error *error)
{
    buffer_clear(received);
    scoped_http struct http_call *call = http_open(cluster->http, request, error);
    if (call && http_read_all(call, MAX_REPLY, received, error))
        return http_status(call) < 300 ||
               cluster_explain_refusal(http_status(call), buffer_text(received), error);
    if (error->code != SBX_CANCELLED)
        error->code = SBX_NO_ENGINE;
    return false;
}

/* A POST that seemed to fail may have had its effect. An engine that is opening fails at once. */
static bool is_worth_retrying(const struct cluster *cluster, const char *method, sbx_code code)
{
    return *cluster->engine.version && !equal(method, "POST") &&
           (code == SBX_NO_ENGINE || code == SBX_TOO_MANY);
}

bool cluster_call(struct cluster *cluster, const char *method, const char *path, const cJSON *body,
                  cJSON **reply, sbx_error *error)
{
    scoped_buffer struct buffer sent = {0};
    scoped_buffer struct buffer received = {0};
    if (body)
        json_print(body, &sent);
    const struct path url = path_of(PROXY_ORIGIN "%s", path);
    const struct http_request request = {
        .method = method,
        .url = url.text,
        .headers = (const char *[]){"Content-Type: application/json", NULL},
        .body = buffer_bytes(&sent),
        .route = &cluster->proxy.route,
        .timeout = API_TIMEOUT,
    };
    if (!buffer_check(&sent, error))
        return false;
    for (double began = now(); !call_once(cluster, &request, &received, error);) {
        if (!is_worth_retrying(cluster, method, error->code) || now() - began > SECONDS_OF_RETRIES)
            return error->code == SBX_NO_ENGINE &&
                   fail_while(error, "no answer from the cluster at %s%s", cluster->engine.address,
                              proxy_last_complaint(&cluster->proxy).text);
        if (!cluster_pause(cluster, began, error))
            return false;
    }
    if (!reply)
        return true;
    *reply = cJSON_Parse(buffer_text(&received));
    return *reply || fail(error, SBX_ENGINE, "the cluster's reply to %s is not JSON", path);
}
