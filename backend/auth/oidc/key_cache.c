#include "backend/auth/oidc/key_cache.h"

#include <pthread.h>

#include "base/wait_limit.h"

struct key_cache {
    struct provider *provider;
    const struct clock *clock;
    struct wait_limit missing; /* Counts the JWTs that wait for a missing key. */

    pthread_mutex_t mutex;
    pthread_cond_t fetch_ended;
    bool fetching;
    uint64_t attempts; /* Those that have ended. */
    int64_t attempted_ms;
    bool failed; /* Whether the last attempt did. */
    struct error failure;
    json_t *keys;
    int64_t fetched_ms;
    int64_t fetched_wall_ms;
};

struct key_cache *key_cache_new(struct provider *provider, const struct clock *clock)
{
    struct key_cache *cache = mem_alloc(sizeof(*cache));

    cache->provider = provider;
    cache->clock = clock;
    pthread_mutex_init(&cache->mutex, NULL);
    pthread_cond_init(&cache->fetch_ended, NULL);
    return cache;
}

void key_cache_free(struct key_cache *cache)
{
    if (cache != NULL) {
        json_decref(cache->keys);
        pthread_cond_destroy(&cache->fetch_ended);
        pthread_mutex_destroy(&cache->mutex);
        free(cache);
    }
}

static bool has_keys_within(const struct key_cache *cache, int64_t age_ms)
{
    return cache->keys != NULL && clock_steady_ms(cache->clock) - cache->fetched_ms < age_ms;
}

/* Lets go of the mutex meanwhile. Does nothing during another fetch, or `pause_ms` after one. */
static void fetch_if_allowed(struct key_cache *cache, int64_t pause_ms)
{
    int64_t started_wall_ms = clock_wall_ms(cache->clock);
    json_t *keys = NULL;
    struct error err;

    if (cache->fetching ||
        (cache->attempts > 0 && clock_steady_ms(cache->clock) - cache->attempted_ms < pause_ms)) {
        return;
    }
    cache->fetching = true;
    pthread_mutex_unlock(&cache->mutex);
    enum status status = provider_fetch_keys(cache->provider, &keys, &err);
    pthread_mutex_lock(&cache->mutex);

    cache->fetching = false;
    cache->attempts++;
    cache->attempted_ms = clock_steady_ms(cache->clock);
    cache->failed = status != ST_OK;
    if (cache->failed) {
        cache->failure = err;
    } else {
        json_decref(cache->keys);
        cache->keys = keys;
        cache->fetched_ms = cache->attempted_ms;
        cache->fetched_wall_ms = started_wall_ms;
    }
    pthread_cond_broadcast(&cache->fetch_ended);
}

/* With the mutex held, as for the next function. */
static json_t *select_keys(const struct key_cache *cache, const struct jwt *jwt)
{
    return jwks_select(has_keys_within(cache, KEYS_USABLE_MS) ? cache->keys : NULL, jwt);
}

/* The answer to a JWT whose key is missing. `attempts` is the count from when the JWT arrived. */
static enum status explain_missing_key(const struct key_cache *cache, const struct jwt *jwt,
                                       uint64_t attempts, struct error *err)
{
    if (cache->failed) {
        return error_set(err, ST_UNAVAILABLE, "the JWT cannot be checked for now: %s",
                         cache->failure.message);
    }
    /* Keys that were fetched before the JWT was made say nothing of its key. */
    if (cache->attempts == attempts &&
        (jwt->issued_ms == 0 || jwt->issued_ms + JWT_LEEWAY_MS > cache->fetched_wall_ms)) {
        return error_set(err, ST_UNAVAILABLE,
                         "the JWT's key (kid) was not among the issuer's a moment ago. Try again "
                         "in %d seconds",
                         KEYS_MISS_PAUSE_MS / 1000);
    }
    return error_refuse(err, CAUSE_UNAUTHENTICATED,
                        "the JWT is not signed with a key (kid) that the issuer publishes. Get a "
                        "new one");
}

/* For a key that is missing: fetches, or waits for the fetch under way. */
static enum status refetch_and_verify(struct key_cache *cache, const struct jwt *jwt,
                                      uint64_t attempts, struct error *err)
{
    struct error why_missing;

    if (!wait_limit_enter(&cache->missing)) {
        return error_set(err, ST_UNAVAILABLE, "too many JWTs wait for its keys. Try again");
    }
    pthread_mutex_lock(&cache->mutex);
    fetch_if_allowed(cache, KEYS_MISS_PAUSE_MS);
    while (cache->fetching) {
        pthread_cond_wait(&cache->fetch_ended, &cache->mutex);
    }
    json_auto_t *keys = select_keys(cache, jwt);
    enum status if_missing = explain_missing_key(cache, jwt, attempts, &why_missing);
    pthread_mutex_unlock(&cache->mutex);
    wait_limit_leave(&cache->missing);

    enum status status = jwks_verify(keys, jwt, err);
    if (status == ST_ABSENT) {
        *err = why_missing;
        return if_missing;
    }
    return status;
}

/* Refreshes stale keys, but waits for another thread's fetch only if the key is missing. */
enum status key_cache_verify(struct key_cache *cache, const struct jwt *jwt, struct error *err)
{
    pthread_mutex_lock(&cache->mutex);
    uint64_t attempts = cache->attempts;
    if (!has_keys_within(cache, KEYS_FRESH_MS)) {
        fetch_if_allowed(cache, KEYS_REFRESH_PAUSE_MS);
    }
    json_auto_t *keys = select_keys(cache, jwt);
    pthread_mutex_unlock(&cache->mutex);

    enum status status = jwks_verify(keys, jwt, err);
    return status == ST_ABSENT ? refetch_and_verify(cache, jwt, attempts, err) : status;
}
