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

/* What the cache held at one moment. */
struct snapshot {
    json_t *keys; /* Those for one JWT. Empty if they are too old. */
    uint64_t attempts;
    int64_t fetched_wall_ms;
    bool failed;
};

static void snapshot_release(struct snapshot *snapshot)
{
    json_decref(snapshot->keys);
}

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

static struct snapshot take_snapshot(const struct key_cache *cache, const struct jwt *jwt)
{
    return (struct snapshot){
        .keys = jwks_select(has_keys_within(cache, KEYS_USABLE_MS) ? cache->keys : NULL, jwt),
        .attempts = cache->attempts,
        .fetched_wall_ms = cache->fetched_wall_ms,
        .failed = cache->failed,
    };
}

/* Refreshes stale keys, but never waits for another thread's fetch. The snapshot's `attempts` is
 * the count from before this call. */
static struct snapshot get_keys(struct key_cache *cache, const struct jwt *jwt)
{
    pthread_mutex_lock(&cache->mutex);
    uint64_t attempts = cache->attempts;
    if (!has_keys_within(cache, KEYS_FRESH_MS)) {
        fetch_if_allowed(cache, KEYS_REFRESH_PAUSE_MS);
    }
    struct snapshot snapshot = take_snapshot(cache, jwt);
    pthread_mutex_unlock(&cache->mutex);
    snapshot.attempts = attempts;
    return snapshot;
}

/* For a key that is missing: fetches, or waits for the fetch under way. Its failure goes to `err`.
 */
static struct snapshot refetch_keys(struct key_cache *cache, const struct jwt *jwt,
                                    struct error *err)
{
    pthread_mutex_lock(&cache->mutex);
    fetch_if_allowed(cache, KEYS_MISS_PAUSE_MS);
    while (cache->fetching) {
        pthread_cond_wait(&cache->fetch_ended, &cache->mutex);
    }
    struct snapshot snapshot = take_snapshot(cache, jwt);
    *err = cache->failure;
    pthread_mutex_unlock(&cache->mutex);
    return snapshot;
}

enum status key_cache_verify(struct key_cache *cache, const struct jwt *jwt, struct error *err)
{
    SCOPED(snapshot) first = get_keys(cache, jwt);
    enum status status = jwks_verify(first.keys, jwt, err);
    struct error failure;

    if (status != ST_ABSENT) {
        return status;
    }
    if (!wait_limit_enter(&cache->missing)) {
        return error_set(err, ST_UNAVAILABLE, "too many JWTs wait for its keys. Try again");
    }
    SCOPED(snapshot) second = refetch_keys(cache, jwt, &failure);
    wait_limit_leave(&cache->missing);
    status = jwks_verify(second.keys, jwt, err);
    if (status != ST_ABSENT) {
        return status;
    }
    if (second.failed) {
        return error_set(err, ST_UNAVAILABLE, "the JWT cannot be checked for now: %s",
                         failure.message);
    }
    /* Keys that were fetched before the JWT was made say nothing of its key. */
    if (second.attempts == first.attempts &&
        (jwt->issued_ms == 0 || jwt->issued_ms + JWT_LEEWAY_MS > second.fetched_wall_ms)) {
        return error_set(err, ST_UNAVAILABLE,
                         "the JWT's key (kid) was not among the issuer's a moment ago. Try again "
                         "in %d seconds",
                         KEYS_MISS_PAUSE_MS / 1000);
    }
    return error_refuse(err, CAUSE_UNAUTHENTICATED,
                        "the JWT is not signed with a key (kid) that the issuer publishes. Get a "
                        "new one");
}
