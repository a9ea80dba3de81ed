/* HTTP calls as handles. */
#include "bind/bind.h"

#include "net/http.h"

static const struct handle_kind call_kind;

static int call_head(lua_State *L)
{
    const struct http_call *call = handle_check(L, 1, &call_kind);
    lua_pushinteger(L, http_status(call));
    lua_pushstring(L, http_headers(call));
    return 2;
}

static int call_read(lua_State *L)
{
    sbx_error error;
    sbx_bytes chunk;
    bool ok = http_read(handle_check(L, 1, &call_kind), &chunk, &error);
    return return_bytes(L, ok, &chunk, &error);
}

static int call_read_line(lua_State *L)
{
    sbx_error error;
    sbx_bytes line;
    size_t max_size = (size_t)luaL_checkinteger(L, 2);
    bool ok = http_read_line(handle_check(L, 1, &call_kind), max_size, &line, &error);
    return return_bytes(L, ok, &line, &error);
}

static void free_call(void *call)
{
    http_close(call);
}

static const struct handle_kind call_kind = {
    "sbx.http",
    free_call,
    (const luaL_Reg[]){
        {"head", call_head}, {"read", call_read}, {"read_line", call_read_line}, {0}},
};

/* The request's table keeps both the list and its strings alive. */
static const sbx_bytes *field_pieces(lua_State *L, int index, const char *name)
{
    if (lua_getfield(L, index, name) == LUA_TNIL) {
        lua_pop(L, 1);
        return NULL;
    }
    luaL_checktype(L, -1, LUA_TTABLE);
    size_t count = lua_rawlen(L, -1);
    sbx_bytes *pieces = lua_newuserdatauv(L, (count + 1) * sizeof *pieces, 0);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, -2, (lua_Integer)i + 1);
        pieces[i] = check_bytes(L, -1);
        lua_pop(L, 1);
    }
    pieces[count] = (sbx_bytes){0};
    lua_rawsetp(L, index, pieces);
    lua_pop(L, 1);
    return pieces;
}

static int open_call(lua_State *L)
{
    sbx_error error;
    const struct http_request request = {
        .method = field_text(L, 1, "method"),
        .url = field_text(L, 1, "url"),
        .headers = field_list(L, 1, "headers"),
        .body = field_bytes(L, 1, "body"),
        .body_pieces = field_pieces(L, 1, "pieces"),
        .route = &(struct http_route){.unix_socket = field_text(L, 1, "unix_socket")},
        .follow_redirects = field_flag(L, 1, "follow_redirects"),
        .timeout = field_number(L, 1, "timeout"),
        .idle_timeout = field_number(L, 1, "idle_timeout"),
    };
    luaL_argcheck(L, request.method && request.url, 1, "method and url expected");
    struct http_client *client = bind_http_client(L, &error);
    void **call = handle_push(L, &call_kind, 1, 0);
    *call = client ? http_open(client, &request, &error) : NULL;
    return return_handle(L, *call, &error);
}

const luaL_Reg http_functions[] = {{"http", open_call}, {0}};
