#include "engine/kubernetes/proxy.h"

#include "base/file.h"
#include "base/json.h"
#include "base/program.h"

#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>

#define SECONDS_FOR_KUBECTL 120
#define OWN_NAMESPACE "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
#define SOCKET_NAME "api"

/* With no kubeconfig, kubectl in a pod uses that pod's service account. */
static bool find_own_context(struct context *context)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    scoped_buffer struct buffer namespace = {0};
    if (!host || !file_read(OWN_NAMESPACE, KIB, &namespace, &(sbx_error){0}))
        return false;
    snprintf(context->server, sizeof context->server, "https://%s", host);
    snprintf(context->namespace, sizeof context->namespace, "%s", buffer_text(&namespace));
    return true;
}

static const char *setting_in(const cJSON *config, const char *list, const char *kind,
                              const char *name)
{
    return json_text(json_field(cJSON_GetArrayItem(json_field(config, list), 0), kind), name);
}

bool context_find(sbx_loop *loop, struct context *context, sbx_error *error)
{
    const struct program program = {
        .argv = (const char *[]){"kubectl", "config", "view", "--minify", "--output=json", NULL},
        .timeout = SECONDS_FOR_KUBECTL,
    };
    scoped_result struct program_result result = {0};
    if (!program_run(loop, &program, &result, error))
        return false;
    if (result.code == 127)
        return fail(error, SBX_NO_ENGINE, "the kubernetes engine needs kubectl; install it");
    const char *said = buffer_text(&result.err);
    if (result.code != 0)
        return find_own_context(context) ||
               fail(error, SBX_NO_ENGINE, "kubectl names no cluster; set KUBECONFIG (%.*s)",
                    (int)strcspn(said, "\n"), said);

    scoped_json cJSON *config = cJSON_Parse(buffer_text(&result.out));
    const char *namespace = setting_in(config, "contexts", "context", "namespace");
    snprintf(context->server, sizeof context->server, "%s",
             setting_in(config, "clusters", "cluster", "server"));
    snprintf(context->namespace, sizeof context->namespace, "%s",
             *namespace ? namespace : "default");
    /* It goes into URLs. */
    return namespace[strspn(namespace, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '\0' ||
           fail(error, SBX_NO_ENGINE, "the kubeconfig's '%s' is not a namespace's name", namespace);
}

struct path proxy_last_complaint(const struct proxy *proxy)
{
    char said[600] = "";
    off_t size = lseek(proxy->complaints, 0, SEEK_END);
    off_t start = size < (off_t)sizeof said ? 0 : size - (off_t)sizeof said + 1;
    ssize_t count = pread(proxy->complaints, said, sizeof said - 1, start);
    if (count <= 1)
        return (struct path){""};
    said[count - 1] = '\0';
    const char *line = strrchr(said, '\n');
    return path_of(" (kubectl: %s)", line ? line + 1 : said);
}

/* It is given the folder as a descriptor, since a socket's path must be short. */
static bool launch(struct proxy *proxy, sbx_loop *loop, int folder, sbx_error *error)
{
    static const char where[] = "--unix-socket=/proc/self/fd/3/" SOCKET_NAME;
    const struct program program = {
        .argv = (const char *[]){"kubectl", "proxy", where, "--append-server-path",
                                 "--reject-paths=/attach$", NULL},
    };
    scoped_fd int nothing = file_in_memory(bytes_of(""));
    scoped_pair int said[2] = {-1, -1};
    if (nothing < 0 || pipe2(said, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot start kubectl");
    proxy->pid =
        program_start(&program, (int[]){nothing, said[1], proxy->complaints, folder}, 4, error);
    close_fd(&said[1]);
    proxy->output = take_fd(&said[0]);
    /* It prints one line, once it listens. */
    if (proxy->pid < 0 ||
        !loop_wait_fd(loop, proxy->output, EV_READ, now() + SECONDS_FOR_KUBECTL, error))
        return false;
    proxy->socket = openat(folder, SOCKET_NAME, O_PATH | O_CLOEXEC);
    return proxy->socket >= 0 || fail(error, SBX_NO_ENGINE, "kubectl proxy did not start%s",
                                      proxy_last_complaint(proxy).text);
}

bool proxy_start(struct proxy *proxy, sbx_loop *loop, sbx_error *error)
{
    *proxy = (struct proxy){
        .pid = -1, .socket = -1, .output = -1, .complaints = file_in_memory(bytes_of(""))};
    const char *temporary = getenv("TMPDIR");
    struct path path = path_of("%s/sbx-lua.XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (proxy->complaints < 0 || !mkdtemp(path.text))
        return fail_errno(error, "cannot make %s for kubectl", path.text);
    scoped_fd int folder = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool started = launch(proxy, loop, folder, error);
    if (!started)
        proxy_stop(proxy, loop);
    unlinkat(folder, SOCKET_NAME, 0);
    rmdir(path.text);
    snprintf(proxy->socket_path, sizeof proxy->socket_path, "/proc/self/fd/%d", proxy->socket);
    proxy->route.unix_socket = proxy->socket_path;
    return started;
}

void proxy_stop(struct proxy *proxy, sbx_loop *loop)
{
    if (proxy->pid == 0)
        return;
    if (proxy->pid > 0)
        program_stop(loop, proxy->pid);
    proxy->pid = 0;
    close_fd(&proxy->socket);
    close_fd(&proxy->output);
    close_fd(&proxy->complaints);
}
