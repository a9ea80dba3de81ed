/*
 * Reading a file piece by piece, unpacked if it is gzip. zlib's gzread would drop whatever follows
 * the last whole member in silence, and that may be records.
 */
#include "bind/bind.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <zlib.h>

#define PIECE_SIZE (64 * KIB)
#define GZIP_WINDOW (16 + MAX_WBITS)

struct input {
    int fd;
    bool is_gzip;
    z_stream stream;
    Bytef packed[PIECE_SIZE];
    struct buffer unread;
};

static const struct handle_kind input_kind;

static bool unpack_piece(struct input *input, sbx_error *error)
{
    z_stream *stream = &input->stream;
    stream->next_out = (Bytef *)buffer_reserve(&input->unread, PIECE_SIZE);
    stream->avail_out = PIECE_SIZE;
    if (!stream->next_out)
        return fail_memory(error);
    while (stream->avail_out == PIECE_SIZE) {
        if (stream->avail_in == 0) {
            ssize_t size = read(input->fd, input->packed, PIECE_SIZE);
            if (size < 0)
                return fail_errno(error, "cannot read it");
            if (size == 0)
                return stream->total_in == 0 ||
                       fail(error, SBX_INVALID, "the gzip data is cut short");
            stream->next_in = input->packed;
            stream->avail_in = (uInt)size;
        }
        int status = inflate(stream, Z_NO_FLUSH);
        if (status == Z_STREAM_END)
            status = inflateReset(stream); /* another member may follow */
        if (status != Z_OK)
            return fail(error, SBX_INVALID, "the gzip data is damaged");
    }
    buffer_commit(&input->unread, PIECE_SIZE - stream->avail_out);
    return true;
}

/* Adds nothing once the file has ended. */
static bool read_piece(struct input *input, sbx_error *error)
{
    if (input->is_gzip)
        return unpack_piece(input, error);
    return buffer_read(&input->unread, input->fd, PIECE_SIZE) >= 0 ||
           fail_errno(error, "cannot read it");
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
    if (input->is_gzip)
        inflateEnd(&input->stream);
    if (input->fd >= 0)
        close(input->fd);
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
    input->fd = file_open_regular(path, O_RDONLY, error);
    if (input->fd < 0)
        return false;
    char start[2];
    input->is_gzip = pread(input->fd, start, 2, 0) == 2 && memcmp(start, "\x1f\x8b", 2) == 0;
    if (input->is_gzip && inflateInit2(&input->stream, GZIP_WINDOW) != Z_OK)
        return fail_memory(error);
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
