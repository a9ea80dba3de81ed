/* What the local engine's images take of the disk, as items of its inventory. */
#pragma once

#include "engine/local/store.h"

/* No byte is in two items, so an image's size is that of the layers that it alone holds. */
bool local_list_cache(sbx_engine *engine, struct buffer *inventory, sbx_error *error);

bool local_has_old_copies(const struct local *local);

/* Whether the item is of a kind that cache_discard takes. */
bool cache_has_kind(const struct item *item);
bool cache_discard(struct local *local, const struct item *item, sbx_error *error);
