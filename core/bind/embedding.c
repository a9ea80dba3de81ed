/* sbx.main, for C programs that have a Lua state of their own. */
#include "bind/bind.h"

#include <stdio.h>

static int call_main(lua_State *L)
{
    const char *const *arguments = lua_touserdata(L, 1);
    luaL_requiref(L, "sbx", luaopen_sbx, false);
    lua_getfield(L, -1, "main");
    lua_newtable(L);
    for (lua_Integer count = 0; arguments[count]; count++) {
        lua_pushstring(L, arguments[count]);
        lua_rawseti(L, -2, count + 1);
    }
    lua_call(L, 1, 1);
    return 1;
}

static int as_text(lua_State *L)
{
    luaL_tolstring(L, 1, NULL);
    return 1;
}

int sbx_lua_main(lua_State *L, const char *const *arguments)
{
    int top = lua_gettop(L);
    int status = 1;
    lua_pushcfunction(L, as_text);
    lua_pushcfunction(L, call_main);
    lua_pushlightuserdata(L, (void *)arguments);
    if (lua_pcall(L, 1, 1, top + 1) == LUA_OK)
        status = (int)lua_tointeger(L, -1);
    else
        fprintf(stderr, "sbx-lua: %s\n", lua_tostring(L, -1));
    lua_settop(L, top);
    return status;
}
