/* Opens an engine by its name. Only this knows them all, and none of them knows it. */
#pragma once

#include "engine/engine.h"

/* For `list` and `discard` alone: it sweeps nothing, and need not be able to run a sandbox. */
sbx_engine *engine_open_as_onlooker(sbx_loop *loop, const char *name, sbx_error *error);

/* sbx_engine_open, with what its released options have no room for. `registry` may be NULL. */
sbx_engine *engine_open(sbx_loop *loop, const sbx_engine_options *options, const char *registry,
                        bool sweeps_nothing, sbx_error *error);
