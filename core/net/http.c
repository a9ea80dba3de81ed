#include "net/http.h"

#include <stdlib.h>

#define MAX_HEADERS (256 * KIB)

/* Past this many unread bytes the transfer pauses until they are read. */
#define MAX_UNREAD MIB

struct http_call {
    struct transfer transfer;
    struct curl_slist *request_headers;
    const sbx_bytes *pieces;
    const sbx_bytes *next_piece;
    sbx_bytes unsent; /* of the piece before that */
    struct buffer headers;
    struct buffer body;
    size_t searched;
    bool follow_redirects;
    bool headers_done;
    bool paused;
    bool hungry; /* the reader waits, so more is welcome however much is unread */
    double timeout;
    double deadline;
    double idle_timeout;
};

int http_status(const struct http_call *call)
{
    long status = 0;
    curl_easy_getinfo(call->transfer.curl, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

const char *http_url(const struct http_call *call)
{
    const char *url = "";
    curl_easy_getinfo(call->transfer.curl, CURLINFO_EFFECTIVE_URL, &url);
    return url;
}

const char *http_headers(const struct http_call *call)
{
    return buffer_text(&call->headers);
}

void http_allow_silence(struct http_call *call)
{
    call->idle_timeout = INFINITY;
}

static size_t on_header(char *data, size_t one, size_t size, void *context)
{
    struct http_call *call = context;
    if (size >= 5 && memcmp(data, "HTTP/", 5) == 0)
        buffer_clear(&call->headers);
    buffer_append(&call->headers, (sbx_bytes){data, size});

    int kind = http_status(call) / 100;
    bool last_reply = kind >= 2 && !(kind == 3 && call->follow_redirects);
    if (last_reply && size <= 2) {
        call->headers_done = true;
        condition_signal(&call->transfer.progress);
    }
    return buffer_size(&call->headers) <= MAX_HEADERS ? size : 0;
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    struct http_call *call = context;
    call->paused = !call->hungry && buffer_size(&call->body) >= MAX_UNREAD;
    if (call->paused)
        return CURL_WRITEFUNC_PAUSE;
    buffer_append(&call->body, (sbx_bytes){data, size});
    call->headers_done = true;
    call->hungry = false;
    condition_signal(&call->transfer.progress);
    return call->body.failed ? 0 : size;
}

static size_t read_pieces(char *into, size_t one, size_t room, void *context)
{
    struct http_call *call = context;
    size_t filled = 0;
    while (filled < room && (call->unsent.size > 0 || call->next_piece->data)) {
        if (call->unsent.size == 0)
            call->unsent = *call->next_piece++;
        size_t count = smaller(call->unsent.size, room - filled);
        memcpy(into + filled, call->unsent.data, count);
        call->unsent = bytes_after(call->unsent, count);
        filled += count;
    }
    return filled;
}

/* libcurl starts again after a redirect, or if the server had closed a connection that it kept. */
static int rewind_pieces(void *context, curl_off_t offset, int origin)
{
    struct http_call *call = context;
    if (offset != 0 || origin != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    call->next_piece = call->pieces;
    call->unsent.size = 0;
    return CURL_SEEKFUNC_OK;
}

static void post_pieces(struct http_call *call, const sbx_bytes *pieces)
{
    CURL *curl = call->transfer.curl;
    size_t size = 0;
    call->pieces = call->next_piece = pieces;
    for (; pieces->data; pieces++)
        size += pieces->size;
    curl_easy_setopt(curl, CURLOPT_POST, 1L);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_pieces);
    curl_easy_setopt(curl, CURLOPT_READDATA, call);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_pieces);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, call);
}

static bool set_headers(struct http_call *call, const char *const *headers, sbx_error *error)
{
    /* Otherwise libcurl asks leave before it sends a large body. */
    call->request_headers = curl_slist_append(NULL, "Expect:");
    if (!call->request_headers)
        return fail_memory(error);
    for (; headers && *headers; headers++) {
        if (strpbrk(*headers, "\r\n"))
            return fail(error, SBX_INVALID, "the header %.*s holds a line break",
                        (int)strcspn(*headers, ":\r\n"), *headers);
        if (!curl_slist_append(call->request_headers, *headers))
            return fail_memory(error);
    }
    curl_easy_setopt(call->transfer.curl, CURLOPT_HTTPHEADER, call->request_headers);
    return true;
}

static void set_options(struct http_call *call, const struct http_request *request)
{
    CURL *curl = call->transfer.curl;
    if (request->body_file) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READDATA, request->body_file);
    } else if (request->body_pieces) {
        post_pieces(call, request->body_pieces);
    } else if (request->body.size > 0 || equal(request->method, "POST")) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.size ? request->body.data : "");
    } else if (equal(request->method, "HEAD")) {
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, (long)request->follow_redirects);
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)request->own_connection);
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, (long)request->own_connection);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call);
}

static bool has_ended_well(const struct http_call *call)
{
    return call->transfer.finished && call->transfer.result == CURLE_OK;
}

/* Waits for more of the reply, or for its end. */
static bool await_progress(struct http_call *call, sbx_error *error)
{
    struct transfer *transfer = &call->transfer;
    if (buffer_size(&call->headers) > MAX_HEADERS)
        return fail(error, SBX_NETWORK, "the reply's headers are over %zu KiB", MAX_HEADERS / KIB);
    if (transfer->finished)
        return transfer_fail(transfer, transfer->result, error);
    call->hungry = true;
    if (call->paused) {
        call->paused = false;
        CURLcode result = curl_easy_pause(transfer->curl, CURLPAUSE_CONT);
        return result == CURLE_OK || transfer_fail(transfer, result, error);
    }
    double deadline = fmin(call->deadline, now() + call->idle_timeout);
    if (now() < deadline && condition_wait(transfer->loop, &transfer->progress, deadline, error))
        return true;
    if (now() >= call->deadline)
        return fail(error, SBX_TIMEOUT, "no complete reply in %g seconds", call->timeout);
    return now() >= deadline &&
           fail(error, SBX_TIMEOUT, "the server was silent for %g seconds", call->idle_timeout);
}

struct http_call *http_open(struct http_client *client, const struct http_request *request,
                            sbx_error *error)
{
    struct http_call *call = allocate(sizeof *call, error);
    if (!call)
        return NULL;
    call->follow_redirects = request->follow_redirects;
    call->timeout = request->timeout > 0 ? request->timeout : INFINITY;
    call->deadline = now() + call->timeout;
    call->idle_timeout = request->idle_timeout > 0 ? request->idle_timeout : INFINITY;

    bool ok = transfer_init(&call->transfer, client, request->url, request->route, error) &&
              set_headers(call, request->headers, error);
    if (ok) {
        set_options(call, request);
        ok = transfer_start(&call->transfer, error);
    }
    while (ok && !call->headers_done && !has_ended_well(call))
        ok = await_progress(call, error);
    if (ok)
        return call;
    http_close(call);
    return NULL;
}

static sbx_bytes take_rest(struct http_call *call)
{
    call->searched = 0;
    return buffer_size(&call->body) ? buffer_consume(&call->body, SIZE_MAX) : (sbx_bytes){0};
}

bool http_read(struct http_call *call, sbx_bytes *chunk, sbx_error *error)
{
    while (buffer_size(&call->body) == 0 && !has_ended_well(call))
        if (!await_progress(call, error))
            return false;
    *chunk = take_rest(call);
    return true;
}

bool http_read_line(struct http_call *call, size_t max_size, sbx_bytes *line, sbx_error *error)
{
    while (!buffer_take_line(&call->body, &call->searched, line)) {
        if (buffer_size(&call->body) > max_size || has_ended_well(call)) {
            *line = take_rest(call);
            break;
        }
        if (!await_progress(call, error))
            return false;
    }
    return line->size <= max_size ||
           fail(error, SBX_TOO_LARGE, "a line of the reply is over %zu bytes", max_size);
}

bool http_read_all(struct http_call *call, size_t max_size, struct buffer *into, sbx_error *error)
{
    for (sbx_bytes chunk; http_read(call, &chunk, error);) {
        if (!chunk.data)
            return buffer_check(into, error);
        if (chunk.size > max_size - buffer_size(into))
            return fail(error, SBX_TOO_LARGE, "the reply is over %zu bytes", max_size);
        buffer_append(into, chunk);
    }
    return false;
}

void http_close(struct http_call *call)
{
    if (!call)
        return;
    transfer_close(&call->transfer);
    curl_slist_free_all(call->request_headers);
    buffer_free(&call->headers);
    buffer_free(&call->body);
    free(call);
}
