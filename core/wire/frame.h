/*
 * Frames between the host and the guest. Both come from one build, so nothing is negotiated.
 *
 * A frame is a little-endian 32-bit payload size, a 32-bit channel, a type byte and the payload.
 * The host opens a channel with a request and ends it with FRAME_CLOSE. The guest's last word on
 * a channel is FRAME_DONE or FRAME_FAILED.
 */
#pragma once

#include "base/buffer.h"

#define FRAME_HEADER_SIZE 9
#define FRAME_MAX_DATA (64 * KIB)
#define FRAME_MAX_REQUEST (4 * MIB)

/* The bytes of flow-controlled frames that a sender may have in flight on one channel. */
#define FLOW_WINDOW (512 * KIB)

enum frame_type {
    /* Requests. */
    FRAME_SETUP,  /* struct setup, and the paths of its tmpfs and volumes; before all but UNPACK */
    FRAME_RUN,    /* struct run; done with a struct ending */
    FRAME_READ,   /* a path and the most bytes */
    FRAME_EXPORT, /* a path and a struct selection */
    FRAME_IMPORT, /* a path */
    FRAME_LISTEN, /* a listener's number; done with a port */
    FRAME_ACCEPT, /* likewise; no data when a connection comes, and then done ends each direction */
    FRAME_ROUTE,  /* its data are packets, as guest/router.h describes */
    FRAME_ADMIT,  /* a connection's first packet; goes on as FRAME_ACCEPT does */
    FRAME_CONNECT,  /* a port; likewise */
    FRAME_TERMINAL, /* answered with its number as data; done once the host is */
    FRAME_MEASURE,  /* done with a struct consumption */
    FRAME_PACK,     /* whether to take the root, and since when or 0; as guest/pack.h describes */
    FRAME_UNPACK,   /* a struct opening, and those same paths; as guest/unpack.h describes */
    FRAME_PAUSE,
    FRAME_RESUME,
    FRAME_KILL_ALL,

    /* Sent at once, whatever is waiting for credit. */
    FRAME_HEARTBEAT,
    FRAME_TICK,   /* the microseconds for which the host has been attentive since the last */
    FRAME_CREDIT, /* a number of bytes */
    FRAME_SIGNAL, /* a signal's number */
    FRAME_RESIZE, /* rows and columns */
    FRAME_RESET,  /* the closing that follows is not a connection's orderly end */
    FRAME_CLOSE,

    /* Flow-controlled, and so in order. */
    FRAME_DATA, /* stdin, stdout, or the bytes of a file or a connection */
    FRAME_STDERR,
    FRAME_ENTRY, /* struct entry */
    FRAME_DONE,
    FRAME_FAILED, /* an sbx_code and a message */

    FRAME_TYPE_COUNT,
};

struct frame {
    uint32_t channel;
    enum frame_type type;
    sbx_bytes payload;
};

enum frame_status {
    FRAME_TAKEN,
    FRAME_INCOMPLETE,
    FRAME_MALFORMED,
};

static inline bool frame_is_flow_controlled(const struct frame *frame)
{
    return frame->type >= FRAME_DATA;
}

static inline size_t frame_size(const struct frame *frame)
{
    return FRAME_HEADER_SIZE + frame->payload.size;
}

void frame_put(struct buffer *out, const struct frame *frame);

/* The payload points into `in`, and lasts until the next append to it. */
enum frame_status frame_take(struct buffer *in, size_t max_payload, struct frame *frame);

/* One side's account of a channel, so that a slow reader holds up its own channel alone. */
struct flow {
    uint32_t channel;
    struct buffer *out;
    struct buffer held; /* frames that wait for credit */
    size_t sent;        /* and not yet credited by the peer */
    size_t received;    /* and not yet credited to the peer */
    size_t consumed;    /* of those received */
};

static inline bool flow_is_blocked(const struct flow *flow)
{
    return buffer_size(&flow->held) > 0;
}

void flow_send(struct flow *flow, enum frame_type type, sbx_bytes payload);
void flow_send_number(struct flow *flow, enum frame_type type, uint64_t number);

/* As many frames as the bytes need. */
void flow_send_data(struct flow *flow, enum frame_type type, sbx_bytes data);

/* Accounts for any frame from the peer. False if it breaks the rules of flow control. */
bool flow_receive(struct flow *flow, const struct frame *frame);

/* Says that `size` bytes of received frames are dealt with, so that the peer may send more. */
void flow_consume(struct flow *flow, size_t size);
