/* Showing a registry the login that the user gave the docker program. */
#pragma once

#include "engine/kubernetes/registry.h"

/* Renews the registry's `pass`, as its WWW-Authenticate header asks. */
bool login_answer(struct registry *registry, const char *challenge, sbx_error *error);

/* Appends that login as the text of an auth file for buildah. */
bool login_print(struct registry *registry, struct buffer *into, sbx_error *error);
