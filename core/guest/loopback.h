/*
 * No network, where the sandbox can have no network namespace of its own.
 *
 * A filter hands each request for an IPv4 socket to a thread of the guest's, which makes the socket
 * and binds it to the loopback device. Undoing that takes CAP_NET_RAW. The guest judges only the
 * call's numbers, so nothing can change between its look and the effect.
 */
#pragma once

#include <stdbool.h>

/* True once it was seen to hold. Where it cannot, sockets stay as they were. */
bool loopback_confine(void);
