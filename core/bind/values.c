/* Moving values and ownership across the border between Lua and C. */
#include "bind/bind.h"

#include <stdlib.h>

#define ANCHORS 2

struct handle {
    void *object;
    bool of_background;
};

static int release_handle(lua_State *L)
{
    const struct handle_kind *kind = lua_touserdata(L, lua_upvalueindex(1));
    struct handle *handle = luaL_checkudata(L, 1, kind->name);
    void *object = handle->object;
    handle->object = NULL;
    if (object)
        kind->free(object);
    /* What a finalised object holds outlives it by a cycle, and counts as live meanwhile. */
    for (int anchor = 1; anchor <= ANCHORS; anchor++) {
        lua_pushnil(L);
        lua_setiuservalue(L, 1, anchor);
    }
    return 0;
}

/* When the state closes, a background task still waits on its handles until it is stopped. */
static int collect_handle(lua_State *L)
{
    const struct handle *handle = lua_touserdata(L, 1);
    return handle && handle->of_background ? 0 : release_handle(L);
}

static void push_metatable(lua_State *L, const struct handle_kind *kind)
{
    static const luaL_Reg releases[] = {{"__gc", collect_handle}, {"__close", release_handle}, {0}};
    if (!luaL_newmetatable(L, kind->name))
        return;
    lua_pushlightuserdata(L, (void *)kind);
    luaL_setfuncs(L, releases, 1);
    lua_newtable(L);
    if (kind->methods)
        luaL_setfuncs(L, kind->methods, 0);
    lua_setfield(L, -2, "__index");
}

void **handle_push(lua_State *L, const struct handle_kind *kind, int anchor, int second_anchor)
{
    const int anchors[ANCHORS] = {anchor, second_anchor};
    struct handle *handle = lua_newuserdatauv(L, sizeof *handle, ANCHORS);
    *handle = (struct handle){.of_background = is_in_background(L)};
    push_metatable(L, kind);
    lua_setmetatable(L, -2);
    for (int i = 0; i < ANCHORS && anchors[i]; i++) {
        lua_pushvalue(L, anchors[i]);
        lua_setiuservalue(L, -2, i + 1);
    }
    return &handle->object;
}

void *handle_check(lua_State *L, int index, const struct handle_kind *kind)
{
    struct handle *handle = luaL_checkudata(L, index, kind->name);
    if (!handle->object)
        luaL_error(L, "this %s is closed", kind->name);
    return handle->object;
}

void handle_adopt(lua_State *L, int index, const struct handle_kind *kind)
{
    struct handle *handle = luaL_checkudata(L, index, kind->name);
    handle->of_background = false;
}

static void free_boxed_buffer(void *buffer)
{
    buffer_free(buffer);
    free(buffer);
}

struct buffer *push_buffer(lua_State *L)
{
    static const struct handle_kind kind = {"sbx.buffer", free_boxed_buffer};
    void **buffer = handle_push(L, &kind, 0, 0);
    lua_toclose(L, -1);
    *buffer = calloc(1, sizeof(struct buffer));
    if (!*buffer)
        luaL_error(L, "not enough memory");
    return *buffer;
}

/* Results */

int return_failure(lua_State *L, const sbx_error *error)
{
    static const char *const blames[] = {[SBX_BLAME_INFRASTRUCTURE] = "infrastructure",
                                         [SBX_BLAME_CALLER] = "caller",
                                         [SBX_BLAME_MODEL] = "model"};
    lua_pushnil(L);
    lua_pushstring(L, error->message);
    lua_pushstring(L, sbx_code_name(error->code));
    lua_pushstring(L, blames[error->blame]);
    return 4;
}

int return_status(lua_State *L, bool ok, const sbx_error *error)
{
    if (!ok)
        return return_failure(L, error);
    lua_pushboolean(L, true);
    return 1;
}

int return_fault(lua_State *L, const char *problem, size_t line)
{
    lua_pushnil(L);
    lua_pushstring(L, problem);
    lua_pushinteger(L, (lua_Integer)line);
    return 3;
}

int return_handle(lua_State *L, const void *object, const sbx_error *error)
{
    return object ? 1 : return_failure(L, error);
}

int return_bytes(lua_State *L, bool ok, const sbx_bytes *bytes, const sbx_error *error)
{
    if (!ok)
        return return_failure(L, error);
    if (bytes->data)
        lua_pushlstring(L, bytes->data, bytes->size);
    else
        lua_pushboolean(L, false);
    return 1;
}

void set_bytes(lua_State *L, const char *name, sbx_bytes value)
{
    lua_pushlstring(L, value.data, value.size);
    lua_setfield(L, -2, name);
}

void set_integer(lua_State *L, const char *name, uint64_t value)
{
    lua_pushinteger(L, (lua_Integer)value);
    lua_setfield(L, -2, name);
}

void set_number(lua_State *L, const char *name, double value)
{
    lua_pushnumber(L, value);
    lua_setfield(L, -2, name);
}

void set_flag(lua_State *L, const char *name, bool value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}

/* Arguments */

double check_deadline(lua_State *L, int index)
{
    return now() + luaL_checknumber(L, index);
}

sbx_bytes check_bytes(lua_State *L, int index)
{
    sbx_bytes bytes;
    luaL_checktype(L, index, LUA_TSTRING);
    bytes.data = lua_tolstring(L, index, &bytes.size);
    return bytes;
}

const char *check_text(lua_State *L, int index)
{
    sbx_bytes bytes = check_bytes(L, index);
    if (strlen(bytes.data) != bytes.size)
        luaL_error(L, "a NUL byte follows '%s'", bytes.data);
    return bytes.data;
}

sbx_bytes field_bytes(lua_State *L, int index, const char *name)
{
    sbx_bytes bytes = lua_getfield(L, index, name) == LUA_TNIL ? bytes_of("") : check_bytes(L, -1);
    lua_pop(L, 1);
    return bytes;
}

const char *field_text(lua_State *L, int index, const char *name)
{
    const char *text = lua_getfield(L, index, name) == LUA_TNIL ? NULL : check_text(L, -1);
    lua_pop(L, 1);
    return text;
}

uint64_t field_integer(lua_State *L, int index, const char *name)
{
    lua_getfield(L, index, name);
    lua_Integer value = luaL_optinteger(L, -1, 0);
    lua_pop(L, 1);
    return (uint64_t)value;
}

double field_number(lua_State *L, int index, const char *name)
{
    lua_getfield(L, index, name);
    double value = luaL_optnumber(L, -1, 0);
    lua_pop(L, 1);
    return value;
}

bool field_flag(lua_State *L, int index, const char *name)
{
    lua_getfield(L, index, name);
    bool value = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return value;
}

const char *const *field_list(lua_State *L, int index, const char *name)
{
    if (lua_getfield(L, index, name) == LUA_TNIL) {
        lua_pop(L, 1);
        return NULL;
    }
    luaL_checktype(L, -1, LUA_TTABLE);
    size_t count = lua_rawlen(L, -1);
    const char **texts = lua_newuserdatauv(L, (count + 1) * sizeof *texts, 0);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, -2, (lua_Integer)i + 1);
        texts[i] = check_text(L, -1);
        lua_pop(L, 1);
    }
    texts[count] = NULL;
    lua_rawsetp(L, index, texts);
    lua_pop(L, 1);
    return texts;
}

struct selection check_selection(lua_State *L, int index)
{
    return (struct selection){
        .include = field_list(L, index, "include"),
        .exclude = field_list(L, index, "exclude"),
        .max_entries = field_integer(L, index, "max_entries"),
        .max_bytes = field_integer(L, index, "max_bytes"),
        .omits_content = field_flag(L, index, "omits_content"),
    };
}
