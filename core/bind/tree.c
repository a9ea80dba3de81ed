/* Readers and writers of trees as handles. */
#include "bind/bind.h"

#include "base/digest.h"
#include "tree/tar.h"

static const char *const kind_names[] = {
    [ENTRY_END] = "end",   [ENTRY_FILE] = "file",       [ENTRY_FOLDER] = "folder",
    [ENTRY_LINK] = "link", [ENTRY_SPECIAL] = "special", NULL,
};

/* Readers */

static int next_entry(lua_State *L)
{
    sbx_error error;
    struct entry entry;
    if (!reader_next(handle_check(L, 1, &reader_kind), &entry, &error))
        return return_failure(L, &error);
    if (entry.kind == ENTRY_END) {
        lua_pushboolean(L, false);
        return 1;
    }
    lua_createtable(L, 0, 5);
    set_bytes(L, "kind", bytes_of(kind_names[entry.kind]));
    set_bytes(L, "path", bytes_of(entry.path));
    set_integer(L, "mode", entry.mode);
    set_integer(L, "size", entry.size);
    if (entry.kind == ENTRY_LINK)
        set_bytes(L, "target", bytes_of(entry.target));
    return 1;
}

static int read_chunk(lua_State *L)
{
    sbx_error error;
    sbx_bytes chunk;
    bool ok = reader_read(handle_check(L, 1, &reader_kind), &chunk, &error);
    return return_bytes(L, ok, chunk.size ? &chunk : &(sbx_bytes){0}, &error);
}

static bool next_chunk(void *reader, sbx_bytes *chunk, sbx_error *error)
{
    return reader_read(reader, chunk, error);
}

static int hash_content(lua_State *L)
{
    sbx_error error;
    struct sha256 hash;
    if (!sha256_of_chunks(next_chunk, handle_check(L, 1, &reader_kind), &hash, &error))
        return return_failure(L, &error);
    lua_pushstring(L, hash.hex);
    return 1;
}

static void free_reader(void *reader)
{
    reader_free(reader);
}

const struct handle_kind reader_kind = {
    "sbx.reader",
    free_reader,
    (const luaL_Reg[]){{"next", next_entry}, {"read", read_chunk}, {"sha256", hash_content}, {0}},
};

static int read_folder(lua_State *L)
{
    sbx_error error;
    const char *root = check_text(L, 1);
    struct selection selection = check_selection(L, 2);
    void **reader = handle_push(L, &reader_kind, 2, 0);
    *reader = folder_reader(root, &selection, &error);
    return return_handle(L, *reader, &error);
}

static int read_tar(lua_State *L)
{
    sbx_error error;
    sbx_bytes archive = check_bytes(L, 1);
    struct selection selection = check_selection(L, 2);
    void **reader = handle_push(L, &reader_kind, 1, 2);
    *reader = tar_reader(archive, &selection, &error);
    return return_handle(L, *reader, &error);
}

static int read_tar_file(lua_State *L)
{
    sbx_error error;
    const char *path = check_text(L, 1);
    struct selection selection = check_selection(L, 2);
    void **reader = handle_push(L, &reader_kind, 2, 0);
    *reader = tar_file_reader(path, &selection, &error);
    return return_handle(L, *reader, &error);
}

/* Writers */

static int add_entry(lua_State *L)
{
    sbx_error error;
    struct writer *writer = handle_check(L, 1, &writer_kind);
    lua_getfield(L, 2, "kind");
    const char *target = field_text(L, 2, "target");
    const struct entry entry = {
        .kind = (enum entry_kind)luaL_checkoption(L, -1, NULL, kind_names),
        .path = field_text(L, 2, "path"),
        .target = target ? target : "",
        .mode = field_integer(L, 2, "mode") & 0777,
        .size = field_integer(L, 2, "size"),
    };
    luaL_argcheck(L, entry.path, 2, "path expected");
    return return_status(L, writer_add(writer, &entry, &error), &error);
}

static int write_chunk(lua_State *L)
{
    sbx_error error;
    struct writer *writer = handle_check(L, 1, &writer_kind);
    return return_status(L, writer_write(writer, check_bytes(L, 2), &error), &error);
}

/* A tar writer returns its archive. */
static int finish(lua_State *L)
{
    sbx_error error;
    struct writer *writer = handle_check(L, 1, &writer_kind);
    bool ok = writer_finish(writer, &error);
    sbx_bytes output = buffer_bytes(&writer->output);
    return return_bytes(L, ok, &output, &error);
}

static void free_writer(void *writer)
{
    writer_free(writer);
}

const struct handle_kind writer_kind = {
    "sbx.writer",
    free_writer,
    (const luaL_Reg[]){{"add", add_entry}, {"write", write_chunk}, {"finish", finish}, {0}},
};

static int write_folder(lua_State *L)
{
    sbx_error error;
    const char *root = check_text(L, 1);
    void **writer = handle_push(L, &writer_kind, 0, 0);
    *writer = folder_writer(root, false, &error);
    return return_handle(L, *writer, &error);
}

static int write_tar(lua_State *L)
{
    sbx_error error;
    void **writer = handle_push(L, &writer_kind, 0, 0);
    *writer = tar_writer(&error);
    return return_handle(L, *writer, &error);
}

static int write_tar_file(lua_State *L)
{
    sbx_error error;
    const char *path = check_text(L, 1);
    void **writer = handle_push(L, &writer_kind, 0, 0);
    *writer = tar_file_writer(path, &error);
    return return_handle(L, *writer, &error);
}

static int match_glob(lua_State *L)
{
    lua_pushboolean(L, glob_matches(check_text(L, 1), check_text(L, 2)));
    return 1;
}

const luaL_Reg tree_functions[] = {
    {"read_folder", read_folder},     {"read_tar", read_tar},
    {"read_tar_file", read_tar_file}, {"write_folder", write_folder},
    {"write_tar", write_tar},         {"write_tar_file", write_tar_file},
    {"match_glob", match_glob},       {0},
};
