/* The stdin and stdout of a process that is exec'd in a pod, over a WebSocket. */
#pragma once

#include "engine/kubernetes/cluster.h"
#include "net/connection.h"

/* Takes the server's frames apart as they come. A zeroed one is at the start. */
struct unframer {
    struct buffer raw;
    struct buffer complaints; /* the end of stderr, and of how the process ended */
    uint64_t left;            /* of the frame at hand */
    bool expects_channel;     /* a message's first byte names it */
    unsigned char channel;
    bool has_ended;
};

/* Moves what `raw` holds of stdout to `out`. */
void unframe(struct unframer *state, struct buffer *out);

struct stream {
    struct connection connection;
    struct unframer output;
};

/* `path` is an exec request's. stream_close follows, whether or not this succeeds. */
bool stream_open(struct stream *stream, struct cluster *cluster, const char *path,
                 sbx_error *error);

/* Appends at least one byte. */
bool stream_read(struct stream *stream, struct buffer *into, double deadline, sbx_error *error);
bool stream_write(struct stream *stream, sbx_bytes bytes, sbx_error *error);
void stream_close(struct stream *stream);
