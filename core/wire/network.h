/* What the host and the guest both know of a sandbox's network. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#define IPV4(a, b, c, d) ((uint32_t)(a) << 24 | (uint32_t)(b) << 16 | (uint32_t)(c) << 8 | (d))

/* On the loopback: one for the model's gateway, and one for a pod's proxy. */
#define LISTENER_COUNT 2

/* In a routed sandbox. Their block is set aside for tests of networks. */
#define ROUTED_NAME_SERVER "198.18.0.1"
#define ROUTED_OWN_ADDRESS IPV4(198, 18, 0, 2)
#define ROUTED_OWN_TEXT "198.18.0.2"
#define ROUTED_NETMASK IPV4(255, 254, 0, 0)

/* The peer then sees an error, and cannot take what it got for the whole. */
static inline void reset_when_closed(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

#define TUN_DEVICE "/dev/net/tun"
