/* The engine that needs no daemon: namespaces and cgroups for sandboxes, and buildah for images. */
#pragma once

#include "engine/engine.h"

sbx_engine *local_open(const sbx_engine *common, sbx_error *error);
