/* Lua functions running side by side, each in a Lua thread on a fiber of its own. */
#include "bind/bind.h"

#include <stdlib.h>

struct task {
    lua_State *thread;
    struct team *team;
};

struct team {
    struct group group;
    lua_State *first_to_fail;
    struct task tasks[];
};

static void run_task(void *argument)
{
    struct task *task = argument;
    struct team *team = task->team;
    /* By this the host finds the thread that keeps it from hearing Ctrl-C. */
    loop_tag_self(team->group.loop, task->thread);
    if (lua_pcall(task->thread, 0, 0, 0) == LUA_OK || team->first_to_fail)
        return;
    team->first_to_fail = task->thread;
    group_cancel(&team->group);
}

/* Returns when all of a list of functions have. The first to raise cancels the others. */
static int together(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    size_t count = lua_rawlen(L, 1);
    struct team *team = lua_newuserdatauv(L, sizeof *team + count * sizeof *team->tasks, 0);
    *team = (struct team){.group = {.loop = bind_loop(L)}};
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        team->tasks[i] = (struct task){lua_newthread(L), team};
        lua_rawgeti(L, 1, (lua_Integer)i + 1);
        lua_xmove(L, team->tasks[i].thread, 1);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }

    sbx_error error;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = group_start(&team->group, run_task, &team->tasks[i], &error);
    ok = ok && group_wait(&team->group, &error);
    group_stop(&team->group);
    if (!ok || !team->first_to_fail)
        return return_status(L, ok, &error);
    lua_xmove(team->first_to_fail, L, 1);
    return lua_error(L);
}

/* Background tasks outlive the call that starts them. The registry holds each one's thread. */

static const struct handle_kind background_kind;

bool is_in_background(lua_State *L)
{
    bool is_held = lua_rawgetp(L, LUA_REGISTRYINDEX, L) != LUA_TNIL;
    lua_pop(L, 1);
    return is_held;
}

static void let_go_of(lua_State *thread)
{
    lua_pushnil(thread);
    lua_rawsetp(thread, LUA_REGISTRYINDEX, thread);
}

static void run_in_background(void *thread)
{
    lua_pcall(thread, 0, 0, 0);
    let_go_of(thread);
}

/* background:start(function). The function must catch its own errors. */
static int start_in_background(lua_State *L)
{
    sbx_error error;
    struct group *group = handle_check(L, 1, &background_kind);
    luaL_checktype(L, 2, LUA_TFUNCTION);
    lua_settop(L, 2);
    lua_State *thread = lua_newthread(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, thread);
    lua_xmove(L, thread, 2);
    bool started = group_start(group, run_in_background, thread, &error);
    if (!started)
        let_go_of(thread);
    return return_status(L, started, &error);
}

static int stop_background(lua_State *L)
{
    group_stop(handle_check(L, 1, &background_kind));
    return 0;
}

/* Its tasks hold it, so it has any only as the state closes, which os.exit can do from a task. */
static void free_background(void *object)
{
    struct group *group = object;
    if (!group_is_empty(group) && loop_in_fiber(group->loop))
        return;
    group_stop(group);
    free(group);
}

static const struct handle_kind background_kind = {
    "sbx.background",
    free_background,
    (const luaL_Reg[]){{"start", start_in_background}, {"stop", stop_background}, {0}},
};

/* It must be made after the handles that its tasks use, so that it is finalised before them. */
static int new_background(lua_State *L)
{
    sbx_error error;
    sbx_loop *loop = bind_loop(L);
    void **object = handle_push(L, &background_kind, 0, 0);
    struct group *group = *object = allocate(sizeof *group, &error);
    if (group)
        group->loop = loop;
    return return_handle(L, group, &error);
}

/* Calls a function, whose waits go on though its task is cancelled. */
static int shielded(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    sbx_loop *loop = bind_loop(L);
    loop_shield(loop);
    int status = lua_pcall(L, 0, LUA_MULTRET, 0);
    loop_unshield(loop);
    return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static int sleep_for(lua_State *L)
{
    sbx_error error;
    return return_status(L, loop_sleep(bind_loop(L), luaL_checknumber(L, 1), &error), &error);
}

static int monotonic_now(lua_State *L)
{
    lua_pushnumber(L, now());
    return 1;
}

static int attentive_now(lua_State *L)
{
    lua_pushnumber(L, loop_attentive_time(bind_loop(L)));
    return 1;
}

/* Conditions hold no resource, and a waiter's own stack keeps one alive. */

#define CONDITION "sbx.condition"

static int wait_for_signal(lua_State *L)
{
    sbx_error error;
    struct condition *condition = luaL_checkudata(L, 1, CONDITION);
    double deadline = now() + luaL_optnumber(L, 2, INFINITY);
    bool ok = condition_wait(bind_loop(L), condition, deadline, &error);
    return return_status(L, ok || error.code == SBX_TIMEOUT, &error);
}

static int signal_waiters(lua_State *L)
{
    condition_signal(luaL_checkudata(L, 1, CONDITION));
    return 0;
}

static int new_condition(lua_State *L)
{
    static const luaL_Reg methods[] = {{"wait", wait_for_signal}, {"signal", signal_waiters}, {0}};
    struct condition *condition = lua_newuserdatauv(L, sizeof *condition, 0);
    *condition = (struct condition){0};
    if (luaL_newmetatable(L, CONDITION)) {
        luaL_newlib(L, methods);
        lua_setfield(L, -2, "__index");
    }
    lua_setmetatable(L, -2);
    return 1;
}

const luaL_Reg task_functions[] = {
    {"together", together},       {"background", new_background},
    {"shielded", shielded},       {"sleep", sleep_for},
    {"now", monotonic_now},       {"attentive_now", attentive_now},
    {"condition", new_condition}, {0},
};
