/* TOML text as Lua tables. */
#include "bind/bind.h"

#include "toml/toml.h"

enum {
    TEXT = 1,
    ARRAY_METATABLE,
    MAX_DEPTH,
};

struct conversion {
    lua_State *L;
    lua_Integer depth;
    unsigned too_deep_at; /* a line */
};

static toml_visitor add_member;

static void push_container(struct conversion *conversion, const struct toml_value *container)
{
    lua_State *L = conversion->L;
    luaL_checkstack(L, 4, "TOML nested too deeply");
    lua_newtable(L);
    if (container->kind == TOML_ARRAY) {
        lua_pushvalue(L, ARRAY_METATABLE);
        lua_setmetatable(L, -2);
    }
    if (++conversion->depth <= lua_tointeger(L, MAX_DEPTH))
        toml_visit(container, add_member, conversion);
    else
        conversion->too_deep_at = container->line ? container->line : 1;
    conversion->depth--;
}

/* To the table on top of the stack. */
static void add_member(void *context, sbx_bytes key, const struct toml_value *member)
{
    struct conversion *conversion = context;
    lua_State *L = conversion->L;
    if (lua_getmetatable(L, -1)) {
        lua_pop(L, 1);
        lua_pushinteger(L, (lua_Integer)lua_rawlen(L, -1) + 1);
    } else {
        lua_pushlstring(L, key.data, key.size);
    }
    if (member->kind == TOML_TEXT)
        lua_pushlstring(L, member->text.data, member->text.size);
    else if (member->kind == TOML_INTEGER)
        lua_pushinteger(L, member->integer);
    else if (member->kind == TOML_FLOAT)
        lua_pushnumber(L, member->real);
    else if (member->kind == TOML_BOOLEAN)
        lua_pushboolean(L, member->integer != 0);
    else
        push_container(conversion, member);
    lua_rawset(L, -3);
}

static void free_document(void *root)
{
    toml_free(root);
}

/* parse_toml(text, array_metatable, max_depth) */
static int parse_toml(lua_State *L)
{
    static const struct handle_kind kind = {"sbx.toml", free_document};
    sbx_bytes text = check_bytes(L, TEXT);
    luaL_checktype(L, ARRAY_METATABLE, LUA_TTABLE);
    luaL_checkinteger(L, MAX_DEPTH);
    void **root = handle_push(L, &kind, 0, 0);
    lua_toclose(L, -1);
    struct toml_fault fault;
    *root = toml_parse(text, &fault);
    if (!*root)
        return return_fault(L, fault.message, fault.line);
    struct conversion conversion = {L};
    push_container(&conversion, *root);
    if (conversion.too_deep_at)
        return return_fault(L, "nested too deeply", conversion.too_deep_at);
    return 1;
}

const luaL_Reg toml_functions[] = {{"parse_toml", parse_toml}, {0}};
