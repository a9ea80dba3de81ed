/* By hand, since Debian 12's libcurl has no WebSockets. RFC 6455 has the framing. */
#include "engine/kubernetes/stream.h"

#include <stdlib.h>

#define MAX_REPLY_HEAD (16 * KIB)
#define COMPLAINTS_KEPT 512
#define MOST_IN_A_FRAME (32 * KIB)

#define FINAL 0x80
#define MASKED 0x80
#define LENGTH_IN_2_BYTES 126
#define LENGTH_IN_8_BYTES 127

enum opcode {
    OPCODE_CONTINUATION = 0,
    OPCODE_BINARY = 2,
    OPCODE_CLOSE = 8,
};

/* False while more of it must come. A ping or a pong is passed over whole. */
static bool take_header(struct unframer *state)
{
    const unsigned char *header = (const unsigned char *)buffer_text(&state->raw);
    if (buffer_size(&state->raw) < 2)
        return false;
    unsigned opcode = header[0] & 0x0f;
    uint64_t length = header[1] & 0x7f;
    size_t size = length == LENGTH_IN_2_BYTES ? 4 : length == LENGTH_IN_8_BYTES ? 10 : 2;
    bool is_control = opcode >= OPCODE_CLOSE;
    if (buffer_size(&state->raw) < size + (is_control ? length : 0))
        return false;
    state->has_ended = opcode == OPCODE_CLOSE;
    if (is_control) {
        buffer_consume(&state->raw, size + length);
        return true;
    }
    state->left = size == 2 ? length : 0;
    for (size_t i = 2; i < size; i++)
        state->left = state->left << 8 | header[i];
    state->expects_channel |= opcode != OPCODE_CONTINUATION;
    buffer_consume(&state->raw, size);
    return true;
}

void unframe(struct unframer *state, struct buffer *out)
{
    while (!state->has_ended && buffer_size(&state->raw) > 0) {
        if (state->left == 0) {
            if (!take_header(state))
                return;
            continue;
        }
        sbx_bytes part = buffer_consume(&state->raw, state->left);
        state->left -= part.size;
        if (state->expects_channel) {
            state->channel = (unsigned char)*part.data;
            state->expects_channel = false;
            part = bytes_after(part, 1);
        }
        buffer_append(state->channel == STDOUT_FILENO ? out : &state->complaints, part);
        buffer_keep_last(&state->complaints, COMPLAINTS_KEPT);
    }
}

/* A refusal's reason may come a moment after its headers. */
static bool read_refusal(struct stream *stream, int status, sbx_error *error)
{
    struct buffer *body = &stream->output.raw;
    while (!strchr(buffer_text(body), '}') && buffer_size(body) < MAX_REPLY_HEAD)
        if (!connection_read(&stream->connection, body, now() + 1, error))
            break;
    return cluster_explain_refusal(status, buffer_text(body), error);
}

static bool read_reply_head(struct stream *stream, sbx_error *error)
{
    struct buffer *raw = &stream->output.raw;
    double deadline = now() + API_TIMEOUT;
    const char *end;
    while (!(end = strstr(buffer_text(raw), "\r\n\r\n"))) {
        if (buffer_size(raw) > MAX_REPLY_HEAD)
            return fail(error, SBX_ENGINE, "the reply is not HTTP");
        if (!connection_read(&stream->connection, raw, deadline, error))
            return false;
    }
    const char *head = buffer_text(raw);
    int status = (int)strtol(head + strcspn(head, " "), NULL, 10);
    buffer_consume(raw, (size_t)(end + 4 - head));
    return status == 101 || read_refusal(stream, status, error);
}

/* The key and the masks guard against caches on the way, and TLS hides the way from here on. */
bool stream_open(struct stream *stream, struct cluster *cluster, const char *path, sbx_error *error)
{
    const struct path request =
        path_of("GET %s HTTP/1.1\r\nHost: " PROXY_HOST "\r\n"
                "Connection: Upgrade\r\nUpgrade: websocket\r\n"
                "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: c2J4LWx1YSBzYW5kYm94Lg==\r\n"
                "Sec-WebSocket-Protocol: v4.channel.k8s.io\r\n\r\n",
                path);
    return connection_open(&stream->connection, cluster->http, PROXY_ORIGIN, &cluster->proxy.route,
                           error) &&
           connection_write(&stream->connection, bytes_of(request.text), error) &&
           read_reply_head(stream, error);
}

bool stream_read(struct stream *stream, struct buffer *into, double deadline, sbx_error *error)
{
    for (size_t before = buffer_size(into);;) {
        unframe(&stream->output, into);
        if (buffer_size(into) > before || into->failed)
            return buffer_check(into, error);
        if (stream->output.has_ended)
            return fail(error, SBX_NETWORK, "the stream has ended");
        if (!connection_read(&stream->connection, &stream->output.raw, deadline, error))
            return false;
    }
}

static void add_frame(struct buffer *frames, sbx_bytes input)
{
    size_t length = 1 + input.size;
    unsigned char header[9] = {FINAL | OPCODE_BINARY, MASKED};
    bool is_short = length < LENGTH_IN_2_BYTES;
    header[1] |= is_short ? (unsigned char)length : LENGTH_IN_2_BYTES;
    if (!is_short) {
        header[2] = (unsigned char)(length >> 8);
        header[3] = (unsigned char)length;
    }
    /* The zeros that follow are a mask that changes nothing, and stdin's channel. */
    buffer_append(frames, (sbx_bytes){(const char *)header, is_short ? 7 : 9});
    buffer_append(frames, input);
}

bool stream_write(struct stream *stream, sbx_bytes bytes, sbx_error *error)
{
    scoped_buffer struct buffer frames = {0};
    for (size_t size; (size = smaller(bytes.size, MOST_IN_A_FRAME)) > 0;) {
        add_frame(&frames, (sbx_bytes){bytes.data, size});
        bytes = bytes_after(bytes, size);
    }
    return buffer_check(&frames, error) &&
           connection_write(&stream->connection, buffer_bytes(&frames), error);
}

void stream_close(struct stream *stream)
{
    connection_close(&stream->connection);
    buffer_free(&stream->output.raw);
    buffer_free(&stream->output.complaints);
}
