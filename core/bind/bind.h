/*
 * The module "sbx.core": the core as plain Lua functions, private to lua/sbx.
 *
 * lua/sbx checks what users pass, so these check only what keeps memory safe. A failure returns
 * nil, message, code and blame. Any call into Lua may raise, so a resource is always owned by a
 * handle that was pushed before it was acquired.
 */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"
#include "tree/tree.h"

#include <lauxlib.h>
#include <lua.h>
#include <sbx_lua.h>

SBX_API int luaopen_sbx_core(lua_State *L);

/* Lets `require` find the embedded modules, and loads none of them. */
void preload_modules(lua_State *L);

/* One for each Lua state, made at first use. */
sbx_loop *bind_loop(lua_State *L);
struct http_client *bind_http_client(lua_State *L, sbx_error *error);

/* Handles */

struct handle_kind {
    const char *name;
    void (*free)(void *object);
    const luaL_Reg *methods;
};

/*
 * Pushes an empty handle and returns where to put its object, which is freed by `__gc` or
 * `__close`. The values at `anchor` and `second_anchor` (0 for none) will outlive it.
 */
void **handle_push(lua_State *L, const struct handle_kind *kind, int anchor, int second_anchor);
void *handle_check(lua_State *L, int index, const struct handle_kind *kind);

/* Whether this thread is a background task's, whose handles only `__close` frees. */
bool is_in_background(lua_State *L);

/* Lets the collector free such a handle too, once no background task will wait on it. */
void handle_adopt(lua_State *L, int index, const struct handle_kind *kind);

/* An empty buffer, owned by a handle that this pushes, until the C function returns. */
struct buffer *push_buffer(lua_State *L);

extern const struct handle_kind engine_kind;
extern const struct handle_kind image_kind;
extern const struct handle_kind reader_kind;
extern const struct handle_kind sandbox_kind;
extern const struct handle_kind writer_kind;

/* Results */

int return_failure(lua_State *L, const sbx_error *error);
int return_status(lua_State *L, bool ok, const sbx_error *error);

/* nil, what is wrong with a text, and on which line. */
int return_fault(lua_State *L, const char *problem, size_t line);

/* The handle on top of the stack, if it was given an object. */
int return_handle(lua_State *L, const void *object, const sbx_error *error);

/* false in place of bytes with no `data`, which end a stream. */
int return_bytes(lua_State *L, bool ok, const sbx_bytes *bytes, const sbx_error *error);

/* Each sets a field of the table on top of the stack. */
void set_bytes(lua_State *L, const char *name, sbx_bytes value);
void set_integer(lua_State *L, const char *name, uint64_t value);
void set_number(lua_State *L, const char *name, double value);
void set_flag(lua_State *L, const char *name, bool value);

/* Likewise, to the path of a folder that is shipped with us. */
void set_data_folder(lua_State *L, const char *name, const char *folder);

/* Arguments */

sbx_bytes check_bytes(lua_State *L, int index);

/* From a number of seconds. */
double check_deadline(lua_State *L, int index);

/* Raises if the string holds a NUL, where C would silently cut it short. */
const char *check_text(lua_State *L, int index);

/* Each reads a field of the table at `index`. An absent one is NULL, empty, 0 or false. */
sbx_bytes field_bytes(lua_State *L, int index, const char *name);
const char *field_text(lua_State *L, int index, const char *name);
uint64_t field_integer(lua_State *L, int index, const char *name);
double field_number(lua_State *L, int index, const char *name);
bool field_flag(lua_State *L, int index, const char *name);

/* Ends with a NULL. It lasts as long as the table at `index`, where it is stored. */
const char *const *field_list(lua_State *L, int index, const char *name);
struct selection check_selection(lua_State *L, int index);

/* The module's parts */

extern const luaL_Reg console_functions[];
extern const luaL_Reg csv_functions[];
extern const luaL_Reg engine_functions[];
extern const luaL_Reg host_functions[];
extern const luaL_Reg http_functions[];
extern const luaL_Reg input_functions[];
extern const luaL_Reg inventory_functions[];
extern const luaL_Reg json_functions[];
extern const luaL_Reg network_functions[];
extern const luaL_Reg png_functions[];
extern const luaL_Reg sandbox_functions[];
extern const luaL_Reg spool_functions[];
extern const luaL_Reg task_functions[];
extern const luaL_Reg toml_functions[];
extern const luaL_Reg tree_functions[];
extern const luaL_Reg tunnel_functions[];
extern const luaL_Reg yaml_functions[];
