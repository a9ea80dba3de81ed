/* A raw two-way connection that libcurl has set up, TLS included. One fiber each way may use it. */
#pragma once

#include "base/buffer.h"
#include "net/client.h"

struct connection {
    struct transfer transfer;
    int fd;
    bool peer_is_done;
};

/* connection_close follows, whether or not this succeeds. */
bool connection_open(struct connection *connection, struct http_client *client, const char *url,
                     const struct http_route *route, sbx_error *error);

/* Appends at least one byte. The peer's closing is an SBX_NETWORK error, with `peer_is_done`. */
bool connection_read(struct connection *connection, struct buffer *into, double deadline,
                     sbx_error *error);
bool connection_write(struct connection *connection, sbx_bytes bytes, sbx_error *error);
void connection_close(struct connection *connection);
