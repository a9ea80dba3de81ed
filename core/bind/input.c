/* Reading a file piece by piece through zlib, which unpacks gzip and passes all else as it is. */
#include "bind/bind.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <zlib.h>

#define PIECE_SIZE (64 * KIB)

struct input {
    gzFile file;
    struct buffer unread;
};

static const struct handle_kind input_kind;

/* Adds nothing once the file has ended. */
static bool read_piece(struct input *input, sbx_error *error)
{
    char *room = buffer_reserve(&input->unread, PIECE_SIZE);
    if (!room)
        return fail_memory(error);
    int size = gzread(input->file, room, PIECE_SIZE);
    buffer_commit(&input->unread, size > 0 ? (size_t)size : 0);
    int status;
    gzerror(input->file, &status);
    if (size > 0 || status == Z_OK)
        return true;
    if (status == Z_ERRNO)
        return fail_errno(error, "cannot read it");
    return fail(error, SBX_INVALID, "the gzip data is %s",
                status == Z_BUF_ERROR ? "cut short" : "damaged");
}

/*
 * Returns up to and with the next `end`, or all that is left if that is NULL or never comes. It
 * stops early once it has over `max_size` bytes. False at the end of the file.
 */
static int return_until(lua_State *L, const char *end)
{
    sbx_error error;
    struct input *input = handle_check(L, 1, &input_kind);
    size_t max_size = (size_t)luaL_checkinteger(L, 2);
    size_t size = 0;
    while (size <= max_size) {
        if (size == buffer_size(&input->unread) && !read_piece(input, &error))
            return return_failure(L, &error);
        sbx_bytes fresh = bytes_after(buffer_bytes(&input->unread), size);
        const char *found = end ? memchr(fresh.data, *end, fresh.size) : NULL;
        size += found ? (size_t)(found - fresh.data) + 1 : fresh.size;
        if (found || fresh.size == 0)
            break;
    }
    sbx_bytes bytes = size ? buffer_consume(&input->unread, size) : (sbx_bytes){0};
    return return_bytes(L, true, &bytes, NULL);
}

static int read_line(lua_State *L)
{
    return return_until(L, "\n");
}

static int read_all(lua_State *L)
{
    return return_until(L, NULL);
}

static void free_input(void *object)
{
    struct input *input = object;
    if (input->file)
        gzclose(input->file);
    buffer_free(&input->unread);
    free(input);
}

static const struct handle_kind input_kind = {
    "sbx.input",
    free_input,
    (const luaL_Reg[]){{"read_line", read_line}, {"read_all", read_all}, {0}},
};

static bool open_file(struct input *input, const char *path, sbx_error *error)
{
    scoped_fd int fd = file_open_regular(path, O_RDONLY, error);
    if (fd < 0)
        return false;
    input->file = gzdopen(fd, "rb");
    if (!input->file)
        return fail_memory(error);
    take_fd(&fd);
    return true;
}

static int open_input(lua_State *L)
{
    sbx_error error;
    const char *path = check_text(L, 1);
    void **object = handle_push(L, &input_kind, 0, 0);
    struct input *input = *object = allocate(sizeof *input, &error);
    return input && open_file(input, path, &error) ? 1 : return_failure(L, &error);
}

const luaL_Reg input_functions[] = {{"open_input", open_input}, {0}};
