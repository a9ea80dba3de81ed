/* Listing and removing what runs have left, and the claims on temporary folders. */
#include "bind/bind.h"

#include "engine/choose.h"
#include "image/image.h"

#include <stdio.h>

#define KIND_TEMPORARY "temporary folder"

static void push_item(lua_State *L, const struct item *item, enum standing standing)
{
    static const char *const standings[] = {[STANDING_LIVE] = "live",
                                            [STANDING_DEAD] = "dead",
                                            [STANDING_ELSEWHERE] = "elsewhere",
                                            [STANDING_CACHED] = "cached"};
    lua_newtable(L);
    set_bytes(L, "kind", bytes_of(item->kind));
    set_bytes(L, "name", bytes_of(item->name.text));
    set_bytes(L, "standing", bytes_of(standings[standing]));
    if (*item->run)
        set_bytes(L, "run", bytes_of(item->run));
    if (item->pid > 0)
        set_integer(L, "pid", (uint64_t)item->pid);
    if (item->created > 0)
        set_number(L, "created", item->created);
    if (item->used > 0)
        set_number(L, "used", item->used);
    if (item->size >= 0)
        set_number(L, "size", item->size);
}

static int return_items(lua_State *L, const sbx_engine *engine, const struct buffer *inventory)
{
    sbx_error error;
    if (!buffer_check(inventory, &error))
        return return_failure(L, &error);
    lua_newtable(L);
    for (size_t i = 0; i < inventory_count(inventory); i++) {
        const struct item *item = inventory_at(inventory, i);
        push_item(L, item, item_is_of_image(item) ? image_standing(engine, item) : item->standing);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int list_items(lua_State *L)
{
    sbx_error error;
    sbx_engine *engine = handle_check(L, 1, &engine_kind);
    struct buffer *inventory = push_buffer(L);
    claims_list(KIND_TEMPORARY, "", inventory);
    if (!engine->ops->list(engine, inventory, &error))
        return return_failure(L, &error);
    return return_items(L, engine, inventory);
}

static int list_cache(lua_State *L)
{
    sbx_error error;
    sbx_engine *engine = handle_check(L, 1, &engine_kind);
    struct buffer *inventory = push_buffer(L);
    if (engine->ops->list_cache && !engine->ops->list_cache(engine, inventory, &error))
        return return_failure(L, &error);
    return return_items(L, engine, inventory);
}

static int discard_item(lua_State *L)
{
    sbx_error error;
    sbx_engine *engine = handle_check(L, 1, &engine_kind);
    const char *kind = field_text(L, 2, "kind");
    const char *name = field_text(L, 2, "name");
    const char *run = field_text(L, 2, "run");
    luaL_argcheck(L, kind && name, 2, "incomplete item");
    struct item item = {.kind = kind, .name = path_of("%s", name)};
    snprintf(item.run, sizeof item.run, "%s", run ? run : "");
    bool gone =
        (item_is_of_image(&item) ? image_discard : engine->ops->discard)(engine, &item, &error);
    return return_status(L, gone, &error);
}

static int open_as_onlooker(lua_State *L)
{
    sbx_error error;
    const char *name = check_text(L, 1);
    sbx_loop *loop = bind_loop(L);
    void **engine = handle_push(L, &engine_kind, 0, 0);
    *engine = engine_open_as_onlooker(loop, name, &error);
    return return_handle(L, *engine, &error);
}

static int claim_folder(lua_State *L)
{
    sbx_error error;
    return return_status(L, claim_make(KIND_TEMPORARY, check_text(L, 1), "", "", &error), &error);
}

static int drop_claim(lua_State *L)
{
    claim_drop(check_text(L, 1));
    return 0;
}

static int changed_at(lua_State *L)
{
    lua_pushnumber(L, time_of_change(check_text(L, 1)));
    return 1;
}

const luaL_Reg inventory_functions[] = {
    {"onlooker", open_as_onlooker}, {"list_items", list_items},
    {"list_cache", list_cache},     {"discard_item", discard_item},
    {"claim_folder", claim_folder}, {"drop_claim", drop_claim},
    {"changed_at", changed_at},     {0},
};
