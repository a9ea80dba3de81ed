/*
 * The users that images' files and sandboxes' processes belong to. For root they are the
 * machine's own. Anyone else is their root, with subordinate ids for the rest, as in buildah.
 */
#pragma once

#include "engine/local/store.h"

bool users_open(struct local *local, sbx_error *error);

/* Makes a new process their root. False with errno set. */
bool users_enter(const struct local *local);

/* users_enter as a program's `prepare`, with the engine for its `context`. */
const char *users_prepare(const void *local);

/*
 * Runs a job in a new process, as their root. The job is false with errno set if it fails.
 * It is killed if the caller is cancelled or dies.
 */
bool users_call(const struct local *local, bool (*job)(const void *context), const void *context,
                sbx_error *error);

/* Whoever among them owns its content. It need not exist, and cancelling does not stop this. */
bool users_remove_folder(const struct local *local, const char *path, sbx_error *error);

/* The bytes that it takes on the disk, or NAN. */
double users_measure_folder(const struct local *local, const char *path);
