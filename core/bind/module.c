/* Opening the module, and the state that it keeps in the registry. */
#include "bind/bind.h"

#include "bind/embedded.h"
#include "net/client.h"

#include <stdlib.h>

struct shared {
    sbx_loop *loop;
    struct http_client *http;
};

static void free_shared(void *object)
{
    struct shared *shared = object;
    /* os.exit can close the state from inside a task, which stands on the loop. */
    if (shared->loop && loop_in_fiber(shared->loop))
        return;
    http_client_free(shared->http);
    sbx_loop_free(shared->loop);
    free(shared);
}

static const struct handle_kind shared_kind = {"sbx.loop", free_shared};

/* It is made before every handle that needs it, and so is finalised after them. */
static void make_shared(lua_State *L)
{
    sbx_error error;
    void **object = handle_push(L, &shared_kind, 0, 0);
    struct shared *shared = *object = allocate(sizeof *shared, &error);
    if (!shared || !(shared->loop = sbx_loop_new(&error)))
        luaL_error(L, "%s", error.message);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &shared_kind);
}

static struct shared *shared_of(lua_State *L)
{
    int top = lua_gettop(L);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &shared_kind) == LUA_TNIL)
        make_shared(L);
    struct shared *shared = handle_check(L, -1, &shared_kind);
    lua_settop(L, top);
    return shared;
}

sbx_loop *bind_loop(lua_State *L)
{
    return shared_of(L)->loop;
}

struct http_client *bind_http_client(lua_State *L, sbx_error *error)
{
    struct shared *shared = shared_of(L);
    if (!shared->http)
        shared->http = http_client_new(shared->loop, error);
    return shared->http;
}

int luaopen_sbx_core(lua_State *L)
{
    const luaL_Reg *parts[] = {
        console_functions,   engine_functions,  host_functions,  http_functions, json_functions,
        png_functions,       sandbox_functions, task_functions,  tree_functions, tunnel_functions,
        inventory_functions, network_functions, input_functions, csv_functions,  toml_functions,
        yaml_functions,      spool_functions};
    bind_loop(L);
    lua_newtable(L);
    for (size_t i = 0; i < COUNT(parts); i++)
        luaL_setfuncs(L, parts[i], 0);
    set_bytes(L, "version", bytes_of(sbx_version()));
    set_data_folder(L, "suite_folder", "suites");
    set_data_folder(L, "agent_folder", "agents");
    return 1;
}

static int load_embedded(lua_State *L)
{
    const struct lua_module *module = lua_touserdata(L, lua_upvalueindex(1));
    if (luaL_loadbuffer(L, module->chunk, *module->size, module->chunk_name) != LUA_OK)
        return lua_error(L);
    lua_call(L, 0, 1);
    return 1;
}

void preload_modules(lua_State *L)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, luaopen_sbx_core);
    lua_setfield(L, -2, "sbx.core");
    for (const struct lua_module *module = lua_modules; module->name; module++) {
        lua_pushlightuserdata(L, (void *)module);
        lua_pushcclosure(L, load_embedded, 1);
        lua_setfield(L, -2, module->name);
    }
    lua_pop(L, 1);
}

int luaopen_sbx(lua_State *L)
{
    preload_modules(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_getfield(L, -1, "sbx");
    lua_call(L, 0, 1);
    return 1;
}
