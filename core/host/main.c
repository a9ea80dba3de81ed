/* sbx-lua: a Lua state with the module built in, which hands its arguments to sbx.cli. */
#include "bind/bind.h"

#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>

#define EXIT_INTERRUPTED 130

static lua_State *state;
static int interruption;
static volatile sig_atomic_t interrupted;

/* Stops a script that computes without ever waiting, and so never hears from the loop. */
static void stop_busy_script(lua_State *L, lua_Debug *where)
{
    lua_sethook(L, NULL, 0, 0);
    if (!loop_is_interrupted(bind_loop(L)))
        luaL_error(L, "interrupted");
}

/* The first signal cancels all work and cleans up. After a second, sandboxes end by themselves. */
static void on_signal(int number)
{
    if (interrupted && number != SIGHUP)
        _exit(EXIT_INTERRUPTED);
    interrupted = 1;
    eventfd_write(interruption, 1);
    lua_sethook(state, stop_busy_script, LUA_MASKCOUNT, 1000);
}

static void catch_signals(lua_State *L)
{
    sbx_error error;
    interruption = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!loop_interrupt_on(bind_loop(L), interruption, &error))
        luaL_error(L, "%s", error.message);
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* A closed terminal is an interruption too, except under nohup. */
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    /* A closed pipe on stderr must not end a run that has hours of work in hand. */
    signal(SIGPIPE, SIG_IGN);
}

static int run(lua_State *L)
{
    char **argv = lua_touserdata(L, 1);
    luaL_openlibs(L);
    preload_modules(L);
    catch_signals(L);

    lua_getglobal(L, "require");
    lua_pushliteral(L, "sbx.cli");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "main");
    lua_newtable(L);
    for (int i = 0; argv[i]; i++) {
        lua_pushstring(L, argv[i]);
        lua_rawseti(L, -2, i);
    }
    lua_call(L, 1, 1);
    return 1;
}

int main(int argc, char **argv)
{
    state = luaL_newstate();
    if (!state) {
        fputs("sbx-lua: out of memory\n", stderr);
        return 1;
    }
    lua_pushcfunction(state, run);
    lua_pushlightuserdata(state, argv);
    int status = 1;
    if (lua_pcall(state, 1, 1, 0) == LUA_OK)
        status = (int)lua_tointeger(state, -1);
    else
        fprintf(stderr, "sbx-lua: %s\n", luaL_tolstring(state, -1, NULL));

    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGHUP, SIG_IGN);
    lua_close(state);
    return interrupted ? EXIT_INTERRUPTED : status;
}
