/* What the local engine's store holds, and whose it is. */
#pragma once

#include "engine/local/store.h"

bool local_list(sbx_engine *engine, struct buffer *inventory, sbx_error *error);
bool local_discard(sbx_engine *engine, const struct item *item, sbx_error *error);
