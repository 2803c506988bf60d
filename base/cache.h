/* Bytes by key, within a budget: what was used longest ago goes first. Safe from any thread. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

struct cache *cache_new(size_t budget_bytes);
void cache_free(struct cache *cache);

/* Adds a copy of the value to `value`. */
bool cache_get(struct cache *cache, const char *key, struct buf *value);
void cache_put(struct cache *cache, const char *key, struct span value);
