/* Which builder an engine has of its own. */
#pragma once

#include "engine/engine.h"

/* True of Docker alone. Podman and the other engines build with buildah. */
bool has_classic_builder(sbx_engine *engine);
