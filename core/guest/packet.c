#include "guest/packet.h"

bool packet_is_plain(const union packet *packet, size_t size)
{
    if (size < sizeof packet->ip + sizeof packet->udp || packet->ip.version != IPVERSION ||
        packet->ip.ihl * sizeof(uint32_t) != sizeof packet->ip ||
        ntohs(packet->ip.frag_off) & (IP_MF | IP_OFFMASK))
        return false;
    return packet->ip.protocol == IPPROTO_UDP ||
           (packet->ip.protocol == IPPROTO_TCP && size >= sizeof packet->ip + sizeof packet->tcp);
}

struct socket_address packet_source(const union packet *packet)
{
    return (struct socket_address){ntohl(packet->ip.saddr), ntohs(packet->udp.source)};
}

struct socket_address packet_destination(const union packet *packet)
{
    return (struct socket_address){ntohl(packet->ip.daddr), ntohs(packet->udp.dest)};
}

static uint16_t fold(uint64_t sum)
{
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint16_t)sum;
}

/* As in RFC 1624, from the sums of the fields that changed. Byte order makes no difference. */
static void adjust(uint16_t *checksum, uint64_t before, uint64_t after)
{
    *checksum = (uint16_t)~fold((uint16_t) ~*checksum + (uint64_t)(uint16_t)~fold(before) + after);
}

static uint64_t sum_of_addresses(const union packet *packet)
{
    return (uint64_t)packet->ip.saddr + packet->ip.daddr;
}

static uint64_t sum_with_ports(const union packet *packet)
{
    return sum_of_addresses(packet) + packet->udp.source + packet->udp.dest;
}

void packet_readdress(union packet *packet, struct socket_address source,
                      struct socket_address destination)
{
    uint64_t addresses = sum_of_addresses(packet), with_ports = sum_with_ports(packet);
    packet->ip.saddr = htonl(source.address);
    packet->ip.daddr = htonl(destination.address);
    packet->udp.source = htons(source.port);
    packet->udp.dest = htons(destination.port);
    adjust(&packet->ip.check, addresses, sum_of_addresses(packet));
    if (packet->ip.protocol == IPPROTO_TCP)
        adjust(&packet->tcp.check, with_ports, sum_with_ports(packet));
    else
        packet->udp.check = 0; /* which means none */
}

void packet_resize_datagram(union packet *packet, size_t size)
{
    adjust(&packet->ip.check, packet->ip.tot_len, htons((uint16_t)size));
    packet->ip.tot_len = htons((uint16_t)size);
    packet->udp.len = htons((uint16_t)(size - sizeof packet->ip));
    packet->udp.check = 0;
}
