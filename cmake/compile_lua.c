/* compile-lua SOURCE CHUNK_NAME OUTPUT: bytecode with its debug information, under that name. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

static const char script[] =
    "local source, name, output = ...\n"
    "local text = assert(io.open(source, 'rb')):read 'a'\n"
    "local bytecode = string.dump(assert(load(text, name)))\n"
    "assert(assert(assert(io.open(output, 'wb')):write(bytecode)):close())";

int main(int argc, char **argv)
{
    lua_State *L = luaL_newstate();
    if (!L)
        return 1;
    luaL_openlibs(L);
    int status = luaL_loadstring(L, script);
    for (int i = 1; status == LUA_OK && i < argc; i++)
        lua_pushstring(L, argv[i]);
    if (status == LUA_OK)
        status = lua_pcall(L, argc - 1, 0, 0);
    if (status != LUA_OK)
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    return status;
}
