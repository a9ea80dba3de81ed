/* HTTP requests whose replies are read as they arrive. */
#pragma once

#include "base/buffer.h"
#include "net/client.h"

#include <stdio.h>

#define scoped_http __attribute__((cleanup(http_close_scoped)))

struct http_request {
    const char *method;
    const char *url;
    const char *const *headers;   /* "Name: value", up to a NULL */
    sbx_bytes body;               /* must outlive the call */
    const sbx_bytes *body_pieces; /* sent instead, up to one with no data; likewise */
    FILE *body_file;              /* sent instead, in chunks */
    const struct http_route *route;
    bool follow_redirects;
    bool own_connection; /* made for this call, and closed after it */
    double timeout;      /* for the whole call; 0 for none */
    double idle_timeout; /* for any one silence; 0 for none */
};

struct http_call;

/* Returns once the reply's status and headers are in. */
struct http_call *http_open(struct http_client *client, const struct http_request *request,
                            sbx_error *error);
int http_status(const struct http_call *call);

/* Where the reply came from, after any redirects. */
const char *http_url(const struct http_call *call);

/* The reply's header lines, as they came. */
const char *http_headers(const struct http_call *call);

/* Lifts the idle time-out, for a stream that speaks only when it has news. */
void http_allow_silence(struct http_call *call);

/* What these give lasts until the next call. At the body's end its `data` is NULL. */
bool http_read(struct http_call *call, sbx_bytes *chunk, sbx_error *error);
bool http_read_line(struct http_call *call, size_t max_size, sbx_bytes *line, sbx_error *error);

bool http_read_all(struct http_call *call, size_t max_size, struct buffer *into, sbx_error *error);

void http_close(struct http_call *call);

static inline void http_close_scoped(struct http_call **call)
{
    http_close(*call);
}
