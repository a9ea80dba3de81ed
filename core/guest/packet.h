/* IPv4 packets of TCP and UDP, and changing their addresses. */
#pragma once

#include "base/common.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>

union packet {
    struct {
        struct iphdr ip;
        union {
            struct tcphdr tcp;
            struct udphdr udp; /* its ports lie where TCP's do */
        };
    };
    char bytes[IP_MAXPACKET];
};

/* In host byte order. */
struct socket_address {
    uint32_t address;
    uint16_t port;
};

/* Whether it is TCP or UDP, in one piece, with no IP options. The rest take only such packets. */
bool packet_is_plain(const union packet *packet, size_t size);

struct socket_address packet_source(const union packet *packet);
struct socket_address packet_destination(const union packet *packet);

/* These keep the checksums right. */
void packet_readdress(union packet *packet, struct socket_address source,
                      struct socket_address destination);
void packet_resize_datagram(union packet *packet, size_t size);
