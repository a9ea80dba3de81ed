/* Files with no name, which hold what is too large for memory and go with their handle. */
#include "bind/bind.h"

#include "base/digest.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

struct spool {
    int fd;
    struct buffer chunk;
};

/* What is still to be read of a stretch of a spool. */
struct extent {
    struct spool *spool;
    off_t offset;
    size_t size;
};

static const struct handle_kind spool_kind;

static struct extent check_extent(lua_State *L)
{
    return (struct extent){handle_check(L, 1, &spool_kind), (off_t)luaL_checkinteger(L, 2),
                           (size_t)luaL_checkinteger(L, 3)};
}

static bool take(struct extent *extent, char *into, size_t size, sbx_error *error)
{
    while (size > 0) {
        ssize_t count = TEMP_FAILURE_RETRY(pread(extent->spool->fd, into, size, extent->offset));
        if (count <= 0)
            return fail(error, SBX_SYSTEM, "%s", count ? strerror(errno) : "it is cut short");
        into += count;
        size -= (size_t)count;
        extent->offset += count;
        extent->size -= (size_t)count;
    }
    return true;
}

static int append(lua_State *L)
{
    sbx_error error;
    const struct spool *spool = handle_check(L, 1, &spool_kind);
    bool ok = file_write_all(spool->fd, check_bytes(L, 2)) || fail_errno(&error, "cannot write");
    return return_status(L, ok, &error);
}

/* spool:read(offset, size) */
static int read_extent(lua_State *L)
{
    sbx_error error;
    struct extent extent = check_extent(L);
    size_t size = extent.size;
    luaL_Buffer bytes;
    if (!take(&extent, luaL_buffinitsize(L, &bytes, size), size, &error))
        return return_failure(L, &error);
    luaL_pushresultsize(&bytes, size);
    return 1;
}

static bool next_chunk(void *source, sbx_bytes *chunk, sbx_error *error)
{
    struct extent *extent = source;
    char *room = buffer_reserve(&extent->spool->chunk, TREE_CHUNK);
    *chunk = (sbx_bytes){room, smaller(extent->size, TREE_CHUNK)};
    return room ? take(extent, room, chunk->size, error) : fail_memory(error);
}

/* spool:sha256(offset, size) */
static int hash_extent(lua_State *L)
{
    sbx_error error;
    struct sha256 hash;
    struct extent extent = check_extent(L);
    if (!sha256_of_chunks(next_chunk, &extent, &hash, &error))
        return return_failure(L, &error);
    lua_pushstring(L, hash.hex);
    return 1;
}

static void free_spool(void *object)
{
    struct spool *spool = object;
    close_fd(&spool->fd);
    buffer_free(&spool->chunk);
    free(spool);
}

static const struct handle_kind spool_kind = {
    "sbx.spool",
    free_spool,
    (const luaL_Reg[]){{"append", append}, {"read", read_extent}, {"sha256", hash_extent}, {0}},
};

/* Not by O_TMPFILE, which network file systems lack. */
static int open_nameless(const char *folder, sbx_error *error)
{
    scoped_buffer struct buffer path = {0};
    buffer_printf(&path, "%s/sbx-lua.XXXXXX", folder);
    if (!buffer_check(&path, error) || !make_folders(folder, error))
        return -1;
    int fd = mkostemp(path.memory, O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "%s", folder);
    else
        unlink(path.memory);
    return fd;
}

static int open_spool(lua_State *L)
{
    sbx_error error;
    const char *folder = check_text(L, 1);
    void **object = handle_push(L, &spool_kind, 0, 0);
    struct spool *spool = *object = allocate(sizeof *spool, &error);
    if (spool && (spool->fd = open_nameless(folder, &error)) >= 0)
        return 1;
    return return_failure(L, &error);
}

const luaL_Reg spool_functions[] = {{"spool", open_spool}, {0}};
