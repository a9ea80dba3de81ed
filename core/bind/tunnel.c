/* A sandbox's tunnelled connections as handles. */
#include "bind/bind.h"

#include "sandbox/tunnel.h"

static const struct handle_kind tunnel_kind;

static int read_chunk(lua_State *L)
{
    sbx_error error;
    sbx_bytes chunk;
    bool ok = tunnel_read(handle_check(L, 1, &tunnel_kind), check_deadline(L, 2), &chunk, &error);
    return return_bytes(L, ok, &chunk, &error);
}

static int write_bytes(lua_State *L)
{
    sbx_error error;
    struct tunnel *tunnel = handle_check(L, 1, &tunnel_kind);
    bool ok = tunnel_write(tunnel, check_bytes(L, 2), check_deadline(L, 3), &error);
    return return_status(L, ok, &error);
}

static int finish(lua_State *L)
{
    tunnel_finish(handle_check(L, 1, &tunnel_kind));
    return 0;
}

static int reset(lua_State *L)
{
    tunnel_reset(handle_check(L, 1, &tunnel_kind));
    return 0;
}

static int resize(lua_State *L)
{
    tunnel_resize(handle_check(L, 1, &tunnel_kind), (uint16_t)luaL_checkinteger(L, 2),
                  (uint16_t)luaL_checkinteger(L, 3));
    return 0;
}

static void free_tunnel(void *tunnel)
{
    tunnel_free(tunnel);
}

static const struct handle_kind tunnel_kind = {
    "sbx.tunnel",
    free_tunnel,
    (const luaL_Reg[]){
        {"read", read_chunk},
        {"write", write_bytes},
        {"finish", finish},
        {"reset", reset},
        {"resize", resize},
        {0},
    },
};

static int listen_in(lua_State *L)
{
    sbx_error error;
    uint16_t port;
    sbx_sandbox *sandbox = handle_check(L, 1, &sandbox_kind);
    if (!sandbox_listen(sandbox, (unsigned)luaL_optinteger(L, 2, 0), &port, &error))
        return return_failure(L, &error);
    lua_pushinteger(L, port);
    return 1;
}

static int accept_from(lua_State *L)
{
    sbx_error error;
    sbx_sandbox *sandbox = handle_check(L, 1, &sandbox_kind);
    unsigned listener = (unsigned)luaL_optinteger(L, 2, 0);
    void **tunnel = handle_push(L, &tunnel_kind, 1, 0);
    *tunnel = tunnel_accept(sandbox, listener, &error);
    return return_handle(L, *tunnel, &error);
}

static int open_router(lua_State *L)
{
    sbx_error error;
    sbx_sandbox *sandbox = handle_check(L, 1, &sandbox_kind);
    void **tunnel = handle_push(L, &tunnel_kind, 1, 0);
    *tunnel = tunnel_to_router(sandbox, &error);
    return return_handle(L, *tunnel, &error);
}

static int admit(lua_State *L)
{
    sbx_error error;
    sbx_sandbox *sandbox = handle_check(L, 1, &sandbox_kind);
    sbx_bytes first_packet = check_bytes(L, 2);
    void **tunnel = handle_push(L, &tunnel_kind, 1, 0);
    *tunnel = tunnel_admit(sandbox, first_packet, &error);
    return return_handle(L, *tunnel, &error);
}

static int connect_to(lua_State *L)
{
    sbx_error error;
    sbx_sandbox *sandbox = handle_check(L, 1, &sandbox_kind);
    uint16_t port = (uint16_t)luaL_checkinteger(L, 2);
    void **tunnel = handle_push(L, &tunnel_kind, 1, 0);
    *tunnel = tunnel_connect(sandbox, port, &error);
    return return_handle(L, *tunnel, &error);
}

/* A tunnel to a new terminal, and the terminal's path in the sandbox. */
static int open_terminal(lua_State *L)
{
    sbx_error error;
    uint32_t number;
    sbx_sandbox *sandbox = handle_check(L, 1, &sandbox_kind);
    void **tunnel = handle_push(L, &tunnel_kind, 1, 0);
    *tunnel = tunnel_to_terminal(sandbox, &number, &error);
    if (!*tunnel)
        return return_failure(L, &error);
    lua_pushfstring(L, "/dev/pts/%I", (lua_Integer)number);
    return 2;
}

const luaL_Reg tunnel_functions[] = {
    {"listen", listen_in},
    {"accept", accept_from},
    {"router", open_router},
    {"admit", admit},
    {"connect_inside", connect_to},
    {"terminal", open_terminal},
    {0},
};
