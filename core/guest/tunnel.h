/* TCP connections in the sandbox, each carried to the host on a channel. */
#pragma once

#include "guest/job.h"

#include <sys/socket.h>

#define TUNNEL_SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

/* A listener on a port of the kernel's choosing, or -1 with errno set. */
int tunnel_open_listener(uint32_t address, uint16_t *port);

/* Answers with a port on the loopback, which is the same each time for the same number. */
void tunnel_listen(uint32_t channel, struct fields *request);

/* Takes the next connection there. The host asks for each, and so decides how many there are. */
void tunnel_accept(uint32_t channel, struct fields *request);

void tunnel_connect(uint32_t channel, uint32_t address, uint16_t port);

/* Waits a while for the connection with that key. One that nobody expects is closed. */
void tunnel_expect(uint32_t channel, uint64_t key);
void tunnel_deliver(uint64_t key, int fd);
