/* What the user has told the docker program: where the engine is, and their registry logins. */
#pragma once

#include "base/json.h"
#include "base/loop.h"
#include "net/client.h"

struct endpoint {
    struct buffer address; /* as the user would write it: unix:///… or tcp://… */
    struct buffer origin;  /* the start of every URL */
    struct buffer tls_files[3];
    struct http_route route;
    bool is_a_guess; /* none was named, and none listens */
};

/* From DOCKER_HOST, else the current context, else the first of the usual sockets that listens. */
bool endpoint_find(struct endpoint *endpoint, sbx_error *error);
void endpoint_free(struct endpoint *endpoint);

/* Appends the path of a file in the docker program's settings folder. */
void settings_path(struct buffer *path, const char *name);

/* config.json, or NULL if there is none. */
bool settings_load(cJSON **settings, sbx_error *error);

/* The X-Registry-Auth header for pulling that image, from config.json or a credential helper. */
bool registry_auth_header(sbx_loop *loop, const char *image, struct buffer *header,
                          sbx_error *error);
