/* The Docker engine, through its Engine API. */
#pragma once

#include "engine/engine.h"

/* Whether the user has named an engine, or one listens at a usual socket. */
bool docker_is_at_hand(void);

sbx_engine *docker_open(const sbx_engine *common, sbx_error *error);
