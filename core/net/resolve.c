#include "net/resolve.h"

#include "base/path.h"

#include <netdb.h>

/* libcurl offers its resolver only on the way to a connection, so each one is declined. */
static curl_socket_t note_address(void *addresses, curlsocktype purpose,
                                  struct curl_sockaddr *address)
{
    char text[NI_MAXHOST];
    if (getnameinfo(&address->addr, address->addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST) ==
        0)
        buffer_append(addresses, (sbx_bytes){text, strlen(text) + 1});
    return CURL_SOCKET_BAD;
}

bool resolve(struct http_client *client, const char *host, struct buffer *addresses,
             sbx_error *error)
{
    __attribute__((cleanup(transfer_close))) struct transfer transfer = {0};
    const struct http_route direct = {.proxy = ""};
    if (!transfer_init(&transfer, client, path_of("http://%s", host).text, &direct, error))
        return false;
    curl_easy_setopt(transfer.curl, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(transfer.curl, CURLOPT_OPENSOCKETFUNCTION, note_address);
    curl_easy_setopt(transfer.curl, CURLOPT_OPENSOCKETDATA, addresses);
    return transfer_perform(&transfer, error) && buffer_check(addresses, error) &&
           (buffer_size(addresses) > 0 || transfer_fail(&transfer, transfer.result, error));
}
