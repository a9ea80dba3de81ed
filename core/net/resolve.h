/* Looking up a host's name as the machine does, while other fibers go on. */
#pragma once

#include "base/buffer.h"
#include "net/client.h"

/* Appends each of its addresses as text, ended by a NUL, in the order to try them. */
bool resolve(struct http_client *client, const char *host, struct buffer *addresses,
             sbx_error *error);
