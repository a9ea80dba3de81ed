/* sbx-lua: a Lua state with the module built in, which hands its arguments to sbx.cli. */
#include "bind/bind.h"

#include "base/program.h"

#include <lualib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/time.h>

#define EXIT_INTERRUPTED 130
#define DESCRIPTORS_WANTED 65536

/* Of CPU time, so that a slow disk or a crowded machine makes no code look busy. */
#define MICROSECONDS_BETWEEN_LOOKS 100000

static sbx_loop *loop;
static int interruption;
static volatile sig_atomic_t interrupted;
static volatile unsigned long turn_last_seen;

/* Once the loop has heard, the runtime's own code is saving and cleaning up. */
static bool is_winding_up(lua_State *L, lua_Debug *where)
{
    return loop_is_interrupted(loop) && lua_getinfo(L, "S", where) &&
           starts_with(where->source, "@sbx/");
}

/* Raises what a wait would have. */
static void stop_busy_code(lua_State *L, lua_Debug *where)
{
    bool has_waited = loop_turn(loop).number != turn_last_seen;
    if (!has_waited && is_winding_up(L, where))
        return;
    lua_sethook(L, NULL, 0, 0);
    if (has_waited)
        return;
    loop_cancel_self(loop);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "sbx.util.concurrent");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "sleep");
    lua_pushinteger(L, 0);
    lua_call(L, 1, 0);
}

/* Code that computes without ever waiting would never hear that it is cancelled. */
static void look_for_busy_code(int number)
{
    struct turn turn = loop_turn(loop);
    if (turn.number == turn_last_seen && turn.tag)
        lua_sethook(turn.tag, stop_busy_code, LUA_MASKCOUNT, 1);
    turn_last_seen = turn.number;
}

/* The first signal cancels all work and cleans up. After a second, sandboxes end by themselves. */
static void on_signal(int number)
{
    if (interrupted && number != SIGHUP)
        _exit(EXIT_INTERRUPTED);
    interrupted = 1;
    eventfd_write(interruption, 1);
    turn_last_seen = loop_turn(loop).number;
    const struct timeval pause = {.tv_usec = MICROSECONDS_BETWEEN_LOOKS};
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){pause, pause}, NULL);
}

static void catch_signals(lua_State *L)
{
    sbx_error error;
    loop = bind_loop(L);
    loop_tag_self(loop, L);
    interruption = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!loop_interrupt_on(loop, interruption, &error))
        luaL_error(L, "%s", error.message);
    const struct sigaction look = {.sa_handler = look_for_busy_code, .sa_flags = SA_RESTART};
    sigaction(SIGVTALRM, &look, NULL);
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
    /* Each connection through an allow-list takes one, and many trials would use up 1024. */
    program_raise_own_descriptor_limit(DESCRIPTORS_WANTED);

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
    lua_State *state = luaL_newstate();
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
    signal(SIGVTALRM, SIG_IGN);
    lua_sethook(state, NULL, 0, 0);
    lua_close(state);
    return interrupted ? EXIT_INTERRUPTED : status;
}
