/* The host's side of a sandbox's network: addresses, names and connections. */
#include "bind/bind.h"

#include "net/connection.h"
#include "net/resolve.h"
#include "wire/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

#define PROXY_LOGIN_REQUIRED 407

struct stream {
    struct connection connection;
    struct buffer chunk;
};

static const struct handle_kind stream_kind;

static int read_chunk(lua_State *L)
{
    sbx_error error;
    struct stream *stream = handle_check(L, 1, &stream_kind);
    buffer_clear(&stream->chunk);
    bool ok = connection_read(&stream->connection, &stream->chunk, check_deadline(L, 2), &error);
    const sbx_bytes chunk = ok ? buffer_bytes(&stream->chunk) : (sbx_bytes){0};
    return return_bytes(L, ok || stream->connection.peer_is_done, &chunk, &error);
}

static int write_bytes(lua_State *L)
{
    sbx_error error;
    struct stream *stream = handle_check(L, 1, &stream_kind);
    bool ok = connection_write(&stream->connection, check_bytes(L, 2), &error);
    return return_status(L, ok, &error);
}

static int finish(lua_State *L)
{
    const struct stream *stream = handle_check(L, 1, &stream_kind);
    shutdown(stream->connection.fd, SHUT_WR);
    return 0;
}

static int reset(lua_State *L)
{
    const struct stream *stream = handle_check(L, 1, &stream_kind);
    reset_when_closed(stream->connection.fd);
    return 0;
}

static void free_stream(void *object)
{
    struct stream *stream = object;
    connection_close(&stream->connection);
    buffer_free(&stream->chunk);
    free(stream);
}

static const struct handle_kind stream_kind = {
    "sbx.stream",
    free_stream,
    (const luaL_Reg[]){
        {"read", read_chunk},
        {"write", write_bytes},
        {"finish", finish},
        {"reset", reset},
        {0},
    },
};

/* libcurl reports the host's lack of descriptors as it does a server that is down. */
static int return_network_failure(lua_State *L, sbx_error *error)
{
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        error_set(error, SBX_SYSTEM, "cannot make a socket: %s", strerror(errno));
    close_fd(&probe);
    return return_failure(L, error);
}

/* A refusal to make the tunnel is about the far end, and so is left out. */
static bool is_proxy_at_fault(const struct transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_HTTP_CONNECTCODE, &status);
    if (status != 0)
        return status == PROXY_LOGIN_REQUIRED;
    return transfer->result == CURLE_COULDNT_RESOLVE_PROXY ||
           transfer->result == CURLE_COULDNT_CONNECT;
}

/* connect(url, proxy): to that URL's host and port, with TLS for https. "" is no proxy. */
static int connect_to(lua_State *L)
{
    sbx_error error;
    const char *url = check_text(L, 1);
    const struct http_route route = {.proxy = check_text(L, 2)};
    struct http_client *client = bind_http_client(L, &error);
    void **object = handle_push(L, &stream_kind, 0, 0);
    struct stream *stream = client ? allocate(sizeof *stream, &error) : NULL;
    if (!stream)
        return return_failure(L, &error);
    if (connection_open(&stream->connection, client, url, &route, &error)) {
        *object = stream;
        return 1;
    }
    if (*route.proxy && is_proxy_at_fault(&stream->connection.transfer))
        error_set(&error, SBX_SYSTEM, "its proxy does not work: %s", error.message);
    free_stream(stream);
    return return_network_failure(L, &error);
}

static int resolve_name(lua_State *L)
{
    sbx_error error;
    const char *host = check_text(L, 1);
    struct http_client *client = bind_http_client(L, &error);
    struct buffer *addresses = push_buffer(L);
    if (!client || !resolve(client, host, addresses, &error))
        return return_network_failure(L, &error);
    lua_newtable(L);
    while (buffer_size(addresses) > 0) {
        lua_pushstring(L, buffer_consume(addresses, strlen(buffer_text(addresses)) + 1).data);
        lua_rawseti(L, -2, luaL_len(L, -2) + 1);
    }
    return 1;
}

/* The 16 bytes of an IPv6 address, or nil. */
static int parse_ipv6(lua_State *L)
{
    struct in6_addr address;
    if (inet_pton(AF_INET6, check_text(L, 1), &address) == 1)
        lua_pushlstring(L, (const char *)&address, sizeof address);
    else
        lua_pushnil(L);
    return 1;
}

const luaL_Reg network_functions[] = {
    {"connect", connect_to},
    {"resolve", resolve_name},
    {"parse_ipv6", parse_ipv6},
    {0},
};
