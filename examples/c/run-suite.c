/*
 * Runs a suite in a Lua state of its own, and lends it a function written in C.
 *
 *     cc run-suite.c -o run-suite $(pkg-config --cflags --libs sbx-lua)
 *     ./run-suite primes.lua --out results
 */
#include <lauxlib.h>
#include <lualib.h>
#include <sbx_lua.h>
#include <stdio.h>

static int is_prime(lua_State *L)
{
    lua_Integer number = luaL_checkinteger(L, 1);
    lua_Integer divisor = 2;
    while (divisor <= number / divisor && number % divisor != 0)
        divisor++;
    lua_pushboolean(L, number >= 2 && divisor > number / divisor);
    return 1;
}

static int open_numbers(lua_State *L)
{
    static const luaL_Reg functions[] = {{"is_prime", is_prime}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}

int main(int argc, char **argv)
{
    lua_State *L = luaL_newstate();
    if (!L)
        return 1;
    luaL_openlibs(L);
    luaL_requiref(L, "numbers", open_numbers, 0);

    int status = sbx_lua_main(L, (const char *const *)argv + 1);
    printf("Back in C, with status %d.\n", status);
    lua_close(L);
    return status;
}
