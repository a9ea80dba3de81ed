/* Streams between the host and programs in a sandbox. Each must be freed before its sandbox. */
#pragma once

#include "sandbox/sandbox.h"

struct tunnel;

/* Has the guest listen on its loopback. Each listener, from 0, keeps the port that it got. */
bool sandbox_listen(sbx_sandbox *sandbox, unsigned listener, uint16_t *port, sbx_error *error);

/* Waits for the next connection to that port. */
struct tunnel *tunnel_accept(sbx_sandbox *sandbox, unsigned listener, sbx_error *error);

/* For a routed sandbox, as guest/router.h describes. Each write to the router is one packet. */
struct tunnel *tunnel_to_router(sbx_sandbox *sandbox, sbx_error *error);
struct tunnel *tunnel_admit(sbx_sandbox *sandbox, sbx_bytes first_packet, sbx_error *error);
struct tunnel *tunnel_connect(sbx_sandbox *sandbox, uint16_t port, sbx_error *error);

/* To the far end of a new terminal, /dev/pts/NUMBER. Its output ends after tunnel_finish. */
struct tunnel *tunnel_to_terminal(sbx_sandbox *sandbox, uint32_t *number, sbx_error *error);
void tunnel_resize(struct tunnel *self, uint16_t rows, uint16_t columns);

/*
 * A broken connection blames the model. A chunk lasts until the next call, and its `data` is NULL
 * once the peer has no more to send.
 */
bool tunnel_read(struct tunnel *self, double deadline, sbx_bytes *chunk, sbx_error *error);
bool tunnel_write(struct tunnel *self, sbx_bytes bytes, double deadline, sbx_error *error);

/* The peer sees the end of its input, after all that was written. */
void tunnel_finish(struct tunnel *self);

/* The peer sees its connection reset, once the tunnel is freed. */
void tunnel_reset(struct tunnel *self);

/* Never blocks. */
void tunnel_free(struct tunnel *self);
