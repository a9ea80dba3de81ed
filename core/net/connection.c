#include "net/connection.h"

#include <event2/event.h>

#define READ_SIZE (64 * KIB)

bool connection_open(struct connection *connection, struct http_client *client, const char *url,
                     const struct http_route *route, sbx_error *error)
{
    struct transfer *transfer = &connection->transfer;
    if (!transfer_init(transfer, client, url, route, error))
        return false;
    curl_easy_setopt(transfer->curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(transfer->curl, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(transfer->curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
    if (!transfer_perform(transfer, error))
        return false;
    if (transfer->result != CURLE_OK)
        return transfer_fail(transfer, transfer->result, error);
    curl_easy_getinfo(transfer->curl, CURLINFO_ACTIVESOCKET, &connection->fd);
    return true;
}

bool connection_read(struct connection *connection, struct buffer *into, double deadline,
                     sbx_error *error)
{
    struct transfer *transfer = &connection->transfer;
    for (;;) {
        char *room = buffer_reserve(into, READ_SIZE);
        if (!room)
            return fail_memory(error);
        size_t count = 0;
        CURLcode result = curl_easy_recv(transfer->curl, room, READ_SIZE, &count);
        if (result == CURLE_OK) {
            buffer_commit(into, count);
            connection->peer_is_done = count == 0;
            return count > 0 || fail(error, SBX_NETWORK, "the connection was closed");
        }
        if (result != CURLE_AGAIN)
            return transfer_fail(transfer, result, error);
        if (!loop_wait_fd(transfer->loop, connection->fd, EV_READ, deadline, error))
            return false;
    }
}

bool connection_write(struct connection *connection, sbx_bytes bytes, sbx_error *error)
{
    struct transfer *transfer = &connection->transfer;
    while (bytes.size > 0) {
        size_t count = 0;
        CURLcode result = curl_easy_send(transfer->curl, bytes.data, bytes.size, &count);
        if (result == CURLE_OK)
            bytes = bytes_after(bytes, count);
        else if (result != CURLE_AGAIN)
            return transfer_fail(transfer, result, error);
        else if (!loop_wait_fd(transfer->loop, connection->fd, EV_WRITE, INFINITY, error))
            return false;
    }
    return true;
}

void connection_close(struct connection *connection)
{
    transfer_close(&connection->transfer);
}
