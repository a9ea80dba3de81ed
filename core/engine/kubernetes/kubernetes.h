/* Sandboxes as pods, through the user's kubectl, with their images in a registry. */
#pragma once

#include "engine/engine.h"

/* With no `registry`, it is the one in SBX_REGISTRY. */
sbx_engine *kubernetes_open(const sbx_engine *common, const char *registry, sbx_error *error);
