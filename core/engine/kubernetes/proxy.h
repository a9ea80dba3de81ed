/* One `kubectl proxy` carries every call and stream, and so deals with kubeconfigs and logins. */
#pragma once

#include "base/path.h"
#include "net/http.h"

#include <sys/types.h>

#define PROXY_HOST "localhost"
#define PROXY_ORIGIN "http://" PROXY_HOST

/* Where kubectl leads. */
struct context {
    char server[200];
    char namespace[64];
};

bool context_find(sbx_loop *loop, struct context *context, sbx_error *error);

/* A zeroed one is not running. */
struct proxy {
    pid_t pid;
    int socket;     /* its file, which has no name any more, so that only we can reach it */
    int output;     /* its stdout, kept open so that it can always write */
    int complaints; /* its stderr */
    char socket_path[32];
    struct http_route route;
};

/* proxy_stop follows, whether or not this succeeds. It also ends when this process dies. */
bool proxy_start(struct proxy *proxy, sbx_loop *loop, sbx_error *error);
void proxy_stop(struct proxy *proxy, sbx_loop *loop);

/* In brackets after a space, or "". */
struct path proxy_last_complaint(const struct proxy *proxy);
