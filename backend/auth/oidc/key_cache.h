/* Keeps an issuer's keys fresh, with one fetch at a time. Safe from any thread. */
#pragma once

#include "backend/auth/oidc/provider.h"
#include "base/clock.h"

enum {
    KEYS_FRESH_MS = 5 * 60 * 1000,
    KEYS_USABLE_MS = 6 * 60 * 60 * 1000, /* While the issuer cannot be reached. */
    KEYS_REFRESH_PAUSE_MS = 30 * 1000,   /* Between fetches, while the old keys will do. */
    KEYS_MISS_PAUSE_MS = 5 * 1000,       /* Between fetches for a key that is lacking. */
};

/* Borrows both. Fetches nothing until it is asked. */
struct key_cache *key_cache_new(struct provider *provider, const struct clock *clock);
void key_cache_free(struct key_cache *cache);

/* Checks the signature. ST_REFUSED: CAUSE_UNAUTHENTICATED. ST_UNAVAILABLE: it cannot tell. */
enum status key_cache_verify(struct key_cache *cache, const struct jwt *jwt, struct error *err);
