/*
 * The sandbox's way to the host's allow-list and to its neighbours, unseen by its programs.
 *
 * Its default route leads to a TUN device. A query for a name and the first packet of a TCP
 * connection go to the host. If the host admits the connection, its packets are readdressed to a
 * listener of the guest's, so the kernel does all of TCP. Everything else is dropped.
 */
#pragma once

#include "guest/job.h"

/* Makes the device, which takes CAP_NET_ADMIN. It does not return if it cannot. */
void router_open(void);

/* Carries packets for as long as the channel is open. */
void router_serve(uint32_t channel);

/* The request is a connection's first packet, and the channel becomes its tunnel. */
void router_admit(uint32_t channel, struct fields *request);

/* Connects to a port of the sandbox's own address, for a neighbour. */
void router_connect(uint32_t channel, struct fields *request);
