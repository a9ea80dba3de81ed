/* libcsv, fed one line at a time so that each row's line is known. */
#include "bind/bind.h"

#include <csv.h>
#include <stdlib.h>

struct rows {
    struct csv_parser parser;
    struct buffer fields; /* each after its size, since a callback may not call Lua */
    bool row_has_ended;
};

static const struct handle_kind rows_kind;

static void keep_field(void *text, size_t size, void *context)
{
    struct rows *rows = context;
    buffer_append(&rows->fields, (sbx_bytes){(const char *)&size, sizeof size});
    buffer_append(&rows->fields, (sbx_bytes){text ? text : "", size});
}

static void end_row(int terminator, void *context)
{
    struct rows *rows = context;
    rows->row_has_ended = true;
}

/* libcsv would trim the spaces around a field, and end a row at a carriage return. */
static int is_space(unsigned char byte)
{
    return false;
}

static int is_terminator(unsigned char byte)
{
    return byte == '\n';
}

/* feed(line): the fields of the row that it ends, false if it ends none, or nil for a bad quote. */
static int feed(lua_State *L)
{
    struct rows *rows = handle_check(L, 1, &rows_kind);
    sbx_bytes line = check_bytes(L, 2);
    rows->row_has_ended = false;
    size_t taken = csv_parse(&rows->parser, line.data, line.size, keep_field, end_row, rows);
    if (taken < line.size && csv_error(&rows->parser) == CSV_EPARSE)
        return 0;
    if (taken < line.size || rows->fields.failed)
        return luaL_error(L, "not enough memory");
    if (!rows->row_has_ended) {
        lua_pushboolean(L, false);
        return 1;
    }
    lua_newtable(L);
    for (lua_Integer column = 1; buffer_size(&rows->fields) > 0; column++) {
        size_t size;
        memcpy(&size, buffer_consume(&rows->fields, sizeof size).data, sizeof size);
        lua_pushlstring(L, buffer_consume(&rows->fields, size).data, size);
        lua_rawseti(L, -2, column);
    }
    return 1;
}

static void free_rows(void *object)
{
    struct rows *rows = object;
    csv_free(&rows->parser);
    buffer_free(&rows->fields);
    free(rows);
}

static const struct handle_kind rows_kind = {
    "sbx.csv",
    free_rows,
    (const luaL_Reg[]){{"feed", feed}, {0}},
};

static int csv_rows(lua_State *L)
{
    void **object = handle_push(L, &rows_kind, 0, 0);
    struct rows *rows = *object = calloc(1, sizeof *rows);
    if (!rows || csv_init(&rows->parser, CSV_STRICT) != 0)
        return luaL_error(L, "not enough memory");
    csv_set_space_func(&rows->parser, is_space);
    csv_set_term_func(&rows->parser, is_terminator);
    csv_set_blk_size(&rows->parser, 64 * KIB);
    return 1;
}

const luaL_Reg csv_functions[] = {{"csv_rows", csv_rows}, {0}};
