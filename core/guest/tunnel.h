/* Connections to a port on the sandbox's loopback, each carried to the host on a channel. */
#pragma once

#include "guest/job.h"

/* Answers with the port, which is the same each time. */
void tunnel_listen(uint32_t channel);

/* Takes the next connection. The host asks for each, and so decides how many there are. */
void tunnel_accept(uint32_t channel);
