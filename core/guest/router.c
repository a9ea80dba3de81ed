#include "guest/router.h"

#include "base/file.h"
#include "guest/packet.h"
#include "guest/tunnel.h"
#include "wire/network.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define DEVICE "eth0"
#define DEVICE_MTU 65520
#define HOSTS "127.0.0.1 localhost\n::1 localhost ip6-localhost\n" ROUTED_OWN_TEXT " sandbox\n"
#define DNS_PORT 53
#define LARGEST_QUESTION 1500

/*
 * A connection to ADDRESS:PORT reaches the listener as one from ADDRESS to PORTS + PORT. Each
 * packet so holds all that it takes to turn it back, and there is no table of connections.
 */
#define PORTS IPV4(240, 0, 0, 0)
#define PORTS_NETMASK IPV4(255, 254, 0, 0)

/* Nothing can listen there, so the kernel resets the connection. */
#define CLOSED_PORT 0

/* Then the guest's other work gets a turn. */
#define MOST_AT_ONCE 64

static int device = -1;
static int listener = -1;
static uint16_t listening_port;
static union packet packet;

/* Setting up */

static struct sockaddr address_of(uint32_t address)
{
    const struct sockaddr_in inet = {AF_INET, 0, {htonl(address)}};
    struct sockaddr general;
    memcpy(&general, &inet, sizeof general);
    return general;
}

static bool configure(const char *name, unsigned long setting, struct ifreq value)
{
    snprintf(value.ifr_name, sizeof value.ifr_name, "%s", name);
    return ioctl(setting == TUNSETIFF ? device : listener, setting, &value) == 0;
}

static bool add_address(const char *name, uint32_t address, uint32_t netmask)
{
    return configure(name, SIOCSIFADDR, (struct ifreq){.ifr_addr = address_of(address)}) &&
           configure(name, SIOCSIFNETMASK, (struct ifreq){.ifr_netmask = address_of(netmask)});
}

static bool make_device(void)
{
    const struct sockaddr any = address_of(INADDR_ANY);
    struct rtentry route = {.rt_dst = any, .rt_genmask = any, .rt_flags = RTF_UP, .rt_dev = DEVICE};
    return configure(DEVICE, TUNSETIFF, (struct ifreq){.ifr_flags = IFF_TUN | IFF_NO_PI}) &&
           configure(DEVICE, SIOCSIFMTU, (struct ifreq){.ifr_mtu = DEVICE_MTU}) &&
           add_address(DEVICE, ROUTED_OWN_ADDRESS, ROUTED_NETMASK) &&
           configure(DEVICE, SIOCSIFFLAGS, (struct ifreq){.ifr_flags = IFF_UP}) &&
           add_address("lo:ports", PORTS + 1, PORTS_NETMASK) &&
           ioctl(listener, SIOCADDRT, &route) == 0;
}

/* A mounted file may be the host's, and stays. So does a read-only one: any name server answers. */
static void replace_setting(const char *path, const char *text)
{
    struct stat root, etc;
    if (stat("/", &root) != 0 || stat("/etc", &etc) != 0 || root.st_dev != etc.st_dev)
        return;
    unlink(path);
    scoped_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd >= 0 && fchmod(fd, 0644) == 0)
        file_write_all(fd, bytes_of(text));
}

void router_open(void)
{
    device = open(TUN_DEVICE, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (device < 0)
        give_up("an allow-list or a service needs /dev/net/tun: %s", strerror(errno));
    listener = tunnel_open_listener(INADDR_ANY, &listening_port);
    if (listener < 0 || !make_device())
        give_up("cannot make the sandbox's network device: %s", strerror(errno));
    replace_setting("/etc/resolv.conf", "nameserver " ROUTED_NAME_SERVER "\n");
    /* A service may bind to its host name, which must then be where its neighbours connect. */
    replace_setting("/etc/hosts", HOSTS);
}

/* Packets */

static void send_inward(size_t size, struct socket_address source,
                        struct socket_address destination)
{
    packet_readdress(&packet, source, destination);
    (void)!write(device, packet.bytes, size);
}

static void send_to_guest(size_t size, uint16_t port)
{
    struct socket_address program = packet_source(&packet), wanted = packet_destination(&packet);
    send_inward(size, (struct socket_address){wanted.address, program.port},
                (struct socket_address){PORTS + wanted.port, port});
}

static void send_to_program(size_t size)
{
    struct socket_address guest = packet_source(&packet), peer = packet_destination(&packet);
    send_inward(size, (struct socket_address){peer.address, (uint16_t)guest.address},
                (struct socket_address){ROUTED_OWN_ADDRESS, peer.port});
}

/* A question that finds the host too busy is lost, and the program asks again. */
static void ask_host(struct job *job, size_t size)
{
    if (size <= LARGEST_QUESTION && job_may_send(job))
        flow_send(&job->flow, FRAME_DATA, (sbx_bytes){packet.bytes, size});
}

static void route(struct job *job, size_t size)
{
    if (packet.ip.protocol == IPPROTO_UDP) {
        if (packet_destination(&packet).port == DNS_PORT)
            ask_host(job, size);
    } else if ((packet_source(&packet).address & PORTS_NETMASK) == PORTS) {
        send_to_program(size);
    } else if (packet.tcp.syn) {
        ask_host(job, size);
    } else {
        send_to_guest(size, listening_port);
    }
}

static bool load_packet(sbx_bytes bytes)
{
    memcpy(packet.bytes, bytes.data, smaller(bytes.size, sizeof packet.bytes));
    return bytes.size <= sizeof packet.bytes && packet_is_plain(&packet, bytes.size);
}

/* The host returns a first packet that it refuses, or a query's headers with the answer. */
static void receive(struct job *job, const struct frame *frame)
{
    size_t size = frame->payload.size;
    flow_consume(&job->flow, frame_size(frame));
    if (!load_packet(frame->payload))
        return;
    if (packet.ip.protocol == IPPROTO_TCP) {
        send_to_guest(size, CLOSED_PORT);
        return;
    }
    packet_resize_datagram(&packet, size);
    send_inward(size, packet_destination(&packet), packet_source(&packet));
}

/* Connections */

static uint64_t key_of(uint32_t address, uint16_t port, uint16_t program_port)
{
    return (uint64_t)address << 32 | (uint64_t)port << 16 | program_port;
}

static bool accept_connection(void)
{
    struct sockaddr_in peer = {0}, own = {0};
    int fd = accept4(listener, (void *)&peer, &(socklen_t){sizeof peer}, TUNNEL_SOCKET_FLAGS);
    if (fd < 0)
        return false;
    getsockname(fd, (void *)&own, &(socklen_t){sizeof own});
    uint16_t port = (uint16_t)ntohl(own.sin_addr.s_addr);
    tunnel_deliver(key_of(ntohl(peer.sin_addr.s_addr), port, ntohs(peer.sin_port)), fd);
    return true;
}

void router_admit(uint32_t channel, struct fields *request)
{
    request->malformed = !load_packet(request->rest);
    if (request->malformed)
        return;
    struct socket_address wanted = packet_destination(&packet);
    tunnel_expect(channel, key_of(wanted.address, wanted.port, packet_source(&packet).port));
    send_to_guest(request->rest.size, listening_port);
}

void router_connect(uint32_t channel, struct fields *request)
{
    request->malformed = device < 0;
    if (!request->malformed)
        tunnel_connect(channel, ROUTED_OWN_ADDRESS, (uint16_t)take_number(request));
}

static void advance(struct job *job)
{
    ssize_t size;
    for (int i = 0; i < MOST_AT_ONCE && (size = read(device, &packet, sizeof packet)) > 0; i++)
        if (packet_is_plain(&packet, (size_t)size))
            route(job, (size_t)size);
    for (int i = 0; i < MOST_AT_ONCE && job->watches[1].revents && accept_connection(); i++)
        continue;
    job->watches[0] = (struct pollfd){job->closed ? -1 : device, POLLIN, 0};
    job->watches[1] = (struct pollfd){job->closed ? -1 : listener, POLLIN, 0};
}

static void free_nothing(struct job *job)
{
}

void router_serve(uint32_t channel)
{
    static const struct job_ops ops = {receive, advance, free_nothing};
    job_new(sizeof(struct job), &ops, channel);
}
