/* The host's end of the stream to a guest. Nothing that comes from the guest is trusted. */
#pragma once

#include "engine/engine.h"
#include "wire/frame.h"

/* How long a guest may take over what it should do at once, on a machine under strain. */
#define GUEST_GRACE_SECONDS 90

/* The guest exits after this much silence, since a half-open connection never ends. */
#define GUEST_PATIENCE_SECONDS 1800

struct link {
    sbx_engine *engine;
    struct instance *instance;
    struct group pumps;
    struct buffer incoming;
    struct buffer outgoing;
    struct condition has_outgoing;
    LIST_HEAD(, channel) channels;
    uint32_t last_channel;
    bool stream_ended;       /* without our asking; `failure` waits for the engine's account */
    sbx_error failure;       /* why no more calls can be made; SBX_OK until then */
    struct condition broken; /* signalled for either of those two */
};

struct channel {
    struct link *link;
    struct flow flow;
    struct buffer inbox;
    struct condition changed;
    bool ticking;
    double ticked_at;
    LIST_ENTRY(channel) in_link;
};

bool link_start(struct link *link, sbx_error *error);

/* Fails every call, present and future, with this error. The first one given stands. */
void link_break(struct link *link, const sbx_error *cause);

/* Fails with that error, if there is one. */
bool link_check(const struct link *link, sbx_error *error);

/* Breaks the link because the guest did something that ours never does. */
bool link_distrust(struct link *link, const char *offence, sbx_error *error);
void link_free(struct link *link);

/* Sends the request. channel_close follows, whether or not this succeeds. */
bool channel_open(struct channel *channel, struct link *link, enum frame_type request,
                  const struct buffer *payload, sbx_error *error);

/* Sending never waits: a channel holds what the guest has no room for yet. */
void channel_send(struct channel *channel, enum frame_type type, sbx_bytes payload);
void channel_send_number(struct channel *channel, enum frame_type type, uint64_t number);
void channel_send_data(struct channel *channel, sbx_bytes data);

/* Sends FRAME_TICK many times a second, until the guest's last word. */
void channel_start_ticking(struct channel *channel);

/* A deadline by now(), moved to the loop's attentive time so that a busy host puts it off. */
double channel_deadline(const struct channel *channel, double deadline);
bool channel_is_overdue(const struct channel *channel, double deadline);

/* Until the guest sends a frame or makes room. The deadline is from channel_deadline. */
bool channel_wait(struct channel *channel, double deadline, sbx_error *error);

/* The same, where the guest has no reason to be slow: past the grace, the sandbox is lost. */
bool channel_expect(struct channel *channel, sbx_error *error);

/* The next frame if one has come. Its payload lasts until the next wait. */
bool channel_poll(struct channel *channel, struct frame *frame);

/* The next frame, within the grace. FRAME_FAILED becomes an error that blames the model. */
bool channel_receive(struct channel *channel, struct frame *frame, sbx_error *error);
bool channel_await_done(struct channel *channel, sbx_error *error);

void channel_close(struct channel *channel);
