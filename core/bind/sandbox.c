/* Sandboxes and their processes as handles. */
#include "bind/bind.h"

#include "sandbox/process.h"

#include <stdlib.h>

static const struct handle_kind process_kind;

static size_t field_cap(lua_State *L, int index, const char *name)
{
    size_t cap = field_integer(L, index, name);
    return cap ? cap : SBX_KEEP_NOTHING;
}

static sbx_command check_command(lua_State *L, int index)
{
    return (sbx_command){
        .argv = field_list(L, index, "argv"),
        .env = field_list(L, index, "env"),
        .cwd = field_text(L, index, "cwd"),
        .input = field_bytes(L, index, "stdin"),
        .timeout = field_number(L, index, "timeout"),
        .max_stdout = field_cap(L, index, "max_stdout"),
        .max_stderr = field_cap(L, index, "max_stderr"),
        .keep_head = field_flag(L, index, "keep_head"),
        .kill_on_overflow = field_flag(L, index, "kill_on_overflow"),
    };
}

static struct command_settings check_command_settings(lua_State *L, int index)
{
    return (struct command_settings){.user = field_text(L, index, "user"),
                                     .merges_stderr = field_flag(L, index, "merge_stderr")};
}

static int return_result(lua_State *L, const sbx_result *result, const sbx_error *error)
{
    if (!result)
        return return_failure(L, error);
    lua_createtable(L, 0, 14);
    set_flag(L, "ok", result->code == 0 && !result->timed_out && !result->disk_full);
    if (result->signal)
        set_integer(L, "signal", (uint64_t)result->signal);
    else
        set_integer(L, "code", (uint64_t)result->code);
    set_flag(L, "timed_out", result->timed_out);
    set_flag(L, "oom_killed", result->oom_killed);
    set_flag(L, "pids_exhausted", result->pids_exhausted);
    set_flag(L, "disk_full", result->disk_full);
    set_number(L, "seconds", result->seconds);
    set_bytes(L, "stdout", result->out.kept);
    set_bytes(L, "stderr", result->err.kept);
    set_integer(L, "stdout_bytes", result->out.total);
    set_integer(L, "stderr_bytes", result->err.total);
    set_flag(L, "stdout_truncated", result->out.total > result->out.kept.size);
    set_flag(L, "stderr_truncated", result->err.total > result->err.kept.size);
    return 1;
}

/* Processes */

static int write_input(lua_State *L)
{
    sbx_error error;
    struct process *process = handle_check(L, 1, &process_kind);
    bool ok = process_write(process, check_bytes(L, 2), check_deadline(L, 3), &error);
    return return_status(L, ok, &error);
}

static int close_input(lua_State *L)
{
    process_close_input(handle_check(L, 1, &process_kind));
    return 0;
}

static int read_line(lua_State *L)
{
    sbx_error error;
    sbx_bytes line;
    struct process *process = handle_check(L, 1, &process_kind);
    size_t max_size = (size_t)luaL_checkinteger(L, 2);
    bool ok = process_read_line(process, max_size, check_deadline(L, 3), &line, &error);
    return return_bytes(L, ok, &line, &error);
}

static int send_signal(lua_State *L)
{
    const struct signal signal = {(int)luaL_checkinteger(L, 2), lua_toboolean(L, 3)};
    process_signal(handle_check(L, 1, &process_kind), signal);
    return 0;
}

static int await_end(lua_State *L)
{
    sbx_error error;
    struct process *process = handle_check(L, 1, &process_kind);
    return return_result(L, process_wait(process, check_deadline(L, 2), &error), &error);
}

static void free_process(void *process)
{
    process_free(process);
}

static const struct handle_kind process_kind = {
    "sbx.process",
    free_process,
    (const luaL_Reg[]){
        {"write", write_input},
        {"close_stdin", close_input},
        {"read_line", read_line},
        {"signal", send_signal},
        {"wait", await_end},
        {0},
    },
};

/* Commands and files */

static sbx_sandbox *self(lua_State *L)
{
    return handle_check(L, 1, &sandbox_kind);
}

static void free_result(void *result)
{
    sbx_result_free(result);
}

static int exec(lua_State *L)
{
    static const struct handle_kind result_kind = {"sbx.result", free_result};
    sbx_error error;
    sbx_command command = check_command(L, 2);
    struct command_settings settings = check_command_settings(L, 2);
    void **result = handle_push(L, &result_kind, 0, 0);
    lua_toclose(L, -1);
    *result = process_exec(self(L), &command, &settings, &error);
    return return_result(L, *result, &error);
}

static int spawn(lua_State *L)
{
    sbx_error error;
    sbx_command command = check_command(L, 2);
    struct command_settings settings = check_command_settings(L, 2);
    void **process = handle_push(L, &process_kind, 1, 0);
    *process = process_spawn(self(L), &command, &settings, &error);
    return return_handle(L, *process, &error);
}

static int read_file(lua_State *L)
{
    static const struct handle_kind content_kind = {"sbx.content", free};
    sbx_error error;
    size_t size = 0;
    const char *path = check_text(L, 2);
    size_t max_size = (size_t)luaL_checkinteger(L, 3);
    void **content = handle_push(L, &content_kind, 0, 0);
    lua_toclose(L, -1);
    *content = sbx_read(self(L), path, max_size, &size, &error);
    return return_bytes(L, *content, &(sbx_bytes){*content, size}, &error);
}

static int write_file(lua_State *L)
{
    sbx_error error;
    bool ok = sbx_write(self(L), check_text(L, 2), check_bytes(L, 3), &error);
    return return_status(L, ok, &error);
}

static int read_tree(lua_State *L)
{
    sbx_error error;
    const char *root = check_text(L, 2);
    struct selection selection = check_selection(L, 3);
    void **reader = handle_push(L, &reader_kind, 1, 3);
    *reader = sandbox_reader(self(L), root, &selection, &error);
    return return_handle(L, *reader, &error);
}

static int write_tree(lua_State *L)
{
    sbx_error error;
    const char *root = check_text(L, 2);
    void **writer = handle_push(L, &writer_kind, 1, 0);
    *writer = sandbox_writer(self(L), root, &error);
    return return_handle(L, *writer, &error);
}

/* The sandbox itself */

static int act(lua_State *L, bool (*action)(sbx_sandbox *, sbx_error *))
{
    sbx_error error;
    return return_status(L, action(self(L), &error), &error);
}

static int pause_all(lua_State *L)
{
    return act(L, sbx_sandbox_pause);
}

static int resume_all(lua_State *L)
{
    return act(L, sbx_sandbox_resume);
}

static int kill_all(lua_State *L)
{
    return act(L, sbx_sandbox_kill_all);
}

static int measure(lua_State *L)
{
    sbx_error error;
    struct consumption used;
    if (!sandbox_measure(self(L), &used, &error))
        return return_failure(L, &error);
    lua_newtable(L);
    if (used.peak_memory > 0)
        set_integer(L, "peak_memory", used.peak_memory);
    set_number(L, "cpu_seconds", (double)used.cpu_microseconds / 1e6);
    set_flag(L, "hit_memory_limit", used.oom_kills > 0);
    set_flag(L, "hit_pids_limit", used.refused_forks > 0);
    set_flag(L, "starved", used.starved);
    return 1;
}

/* sandbox:snapshot(engine): it outlives the sandbox, but not the engine. */
static int take_snapshot(lua_State *L)
{
    sbx_error error;
    handle_check(L, 2, &engine_kind);
    void **image = handle_push(L, &image_kind, 2, 0);
    *image = sbx_sandbox_snapshot(self(L), &error);
    return return_handle(L, *image, &error);
}

static int save(lua_State *L)
{
    sbx_error error;
    return return_status(L, sandbox_save(self(L), check_text(L, 2), &error), &error);
}

static int close_sandbox(lua_State *L)
{
    return act(L, sbx_sandbox_close);
}

static int name(lua_State *L)
{
    lua_pushstring(L, self(L)->identity.name);
    return 1;
}

static int adopt(lua_State *L)
{
    handle_adopt(L, 1, &sandbox_kind);
    return 0;
}

static void free_sandbox(void *sandbox)
{
    sbx_sandbox_free(sandbox);
}

const struct handle_kind sandbox_kind = {
    "sbx.sandbox",
    free_sandbox,
    (const luaL_Reg[]){
        {"exec", exec},
        {"spawn", spawn},
        {"read", read_file},
        {"write", write_file},
        {"read_tree", read_tree},
        {"write_tree", write_tree},
        {"pause", pause_all},
        {"resume", resume_all},
        {"kill_all", kill_all},
        {"measure", measure},
        {"adopt", adopt},
        {"snapshot", take_snapshot},
        {"save", save},
        {"close", close_sandbox},
        {"name", name},
        {0},
    },
};

static void read_tmpfs(lua_State *L, int index, void *into)
{
    *(sbx_tmpfs *)into = (sbx_tmpfs){field_text(L, index, "path"), field_integer(L, index, "size")};
}

static void read_mount(lua_State *L, int index, void *into)
{
    *(sbx_mount *)into = (sbx_mount){field_text(L, index, "source"), field_text(L, index, "target"),
                                     field_flag(L, index, "writable")};
}

/* An array made from a list of tables. It is left on the stack. */
static void *push_records(lua_State *L, const char *field, size_t size, size_t *count,
                          void (*read_record)(lua_State *, int, void *))
{
    lua_getfield(L, 2, field);
    luaL_checktype(L, -1, LUA_TTABLE);
    *count = lua_rawlen(L, -1);
    char *records = lua_newuserdatauv(L, *count * size, 0);
    for (size_t i = 0; i < *count; i++) {
        lua_rawgeti(L, -2, (lua_Integer)i + 1);
        read_record(L, lua_gettop(L), records + i * size);
        lua_pop(L, 1);
    }
    return records;
}

static int open_sandbox(lua_State *L)
{
    sbx_error error;
    sbx_image *image = handle_check(L, 1, &image_kind);
    sbx_sandbox_options options = {
        .limits = {.pids = field_integer(L, 2, "pids"),
                   .memory = field_integer(L, 2, "memory"),
                   .disk = field_integer(L, 2, "disk"),
                   .cpus = field_number(L, 2, "cpus")},
        .network = field_flag(L, 2, "network"),
        .read_only = field_flag(L, 2, "read_only"),
        .user = field_text(L, 2, "user"),
        .cwd = field_text(L, 2, "cwd"),
        .env = field_list(L, 2, "env"),
        .labels = field_list(L, 2, "labels"),
    };
    const char *capabilities = field_text(L, 2, "capabilities");
    const struct sandbox_settings settings = {
        .capabilities = capabilities && equal(capabilities, "container"),
        .routed = field_flag(L, 2, "routed"),
    };
    options.tmpfs = push_records(L, "tmpfs", sizeof(sbx_tmpfs), &options.tmpfs_count, read_tmpfs);
    options.mounts = push_records(L, "mounts", sizeof(sbx_mount), &options.mount_count, read_mount);
    void **sandbox = handle_push(L, &sandbox_kind, 1, 0);
    *sandbox = sandbox_open(image, &options, &settings, &error);
    return return_handle(L, *sandbox, &error);
}

static int load_snapshot(lua_State *L)
{
    sbx_error error;
    const sbx_image *base = handle_check(L, 1, &image_kind);
    const char *path = check_text(L, 2);
    void **image = handle_push(L, &image_kind, 1, 0);
    *image = snapshot_load(base, path, &error);
    return return_handle(L, *image, &error);
}

const luaL_Reg sandbox_functions[] = {
    {"sandbox", open_sandbox},
    {"load_snapshot", load_snapshot},
    {0},
};
