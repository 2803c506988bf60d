/* Values by key, within a budget: what was used longest ago goes first, and what would take over
 * half is not kept. Safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

struct cache *cache_new(size_t budget_bytes);
/* One that is emptied whenever `*epoch`, which it borrows, has changed. */
struct cache *cache_new_for_epoch(size_t budget_bytes, const _Atomic int64_t *epoch);
void cache_free(struct cache *cache);

/* Adds a copy of the value to `value`. */
bool cache_get(struct cache *cache, const char *key, struct buf *value);
void cache_put(struct cache *cache, const char *key, struct span value);
void cache_remove(struct cache *cache, const char *key);
void cache_add_keys(struct cache *cache, struct strings *keys);

/* For values that count their references, and so need no copy. A key has one kind. */
struct cache_kind {
    void *(*share)(void *value);
    void (*free)(void *value);
};

/* A share of the value, or NULL. */
void *cache_get_shared(struct cache *cache, const char *key);
/* Takes a share. */
void cache_put_shared(struct cache *cache, const char *key, const struct cache_kind *kind,
                      void *value, size_t bytes);
