/* The program fuzz-NAME runs tests/fuzz/NAME.lua, which returns { examples = {…}, check = f }. */
#include "fuzz.h"

#include "bind/bind.h"

#include <errno.h>
#include <lualib.h>

static lua_State *state;

/* libFuzzer takes these for coverage: one for each step from a line of Lua to the next. */
__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t steps[64 * KIB];
static size_t last_line;

__attribute__((no_sanitize("address"))) static void count_step(lua_State *L, lua_Debug *where)
{
    lua_getinfo(L, "S", where);
    size_t line =
        (where->srclen * 131 + (size_t)where->lastlinedefined) * 8191 + (size_t)where->currentline;
    steps[(line ^ last_line * 31) % sizeof steps]++;
    last_line = line;
}

/* Calls what is on the stack below its one argument, and leaves one result. */
static void call(void)
{
    if (lua_pcall(state, 1, 1, 1) == LUA_OK)
        return;
    fprintf(stderr, "%s\n", lua_tostring(state, -1));
    abort();
}

static int add_traceback(lua_State *L)
{
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

void fuzz_start(void)
{
    state = luaL_newstate();
    luaL_openlibs(state);
    luaL_requiref(state, "sbx", luaopen_sbx, false);
    lua_settop(state, 0);
    lua_pushcfunction(state, add_traceback);
    lua_getglobal(state, "require");
    lua_pushfstring(state, "tests.fuzz.%s", program_invocation_short_name + strlen("fuzz-"));
    call();

    lua_getfield(state, 2, "examples");
    for (lua_Integer i = 1; lua_geti(state, 3, i) == LUA_TSTRING; i++) {
        fuzz_example(check_bytes(state, -1));
        lua_pop(state, 1);
    }
    lua_sethook(state, count_step, LUA_MASKLINE, 0);
}

void fuzz_one(sbx_bytes input)
{
    last_line = 0;
    lua_settop(state, 2);
    lua_getfield(state, 2, "check");
    lua_pushlstring(state, input.data, input.size);
    call();
}
