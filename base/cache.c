#include "base/cache.h"

#include <pthread.h>
#include <search.h>
#include <string.h>
#include <sys/queue.h>

struct item {
    char *key;
    struct buf value;
    const struct cache_kind *kind; /* If set, the item holds `shared` and not `value`. */
    void *shared;
    size_t shared_bytes;
    TAILQ_ENTRY(item) by_use;
};

struct cache {
    pthread_mutex_t mutex;
    void *by_key;
    TAILQ_HEAD(, item) by_use; /* Longest unused first. */
    size_t used_bytes;
    size_t budget_bytes;
    const _Atomic int64_t *epoch; /* May be NULL. */
    int64_t epoch_of_items;
};

static int compare_items(const void *a, const void *b)
{
    return strcmp(((const struct item *)a)->key, ((const struct item *)b)->key);
}

static size_t item_cost(const struct item *item)
{
    return sizeof(*item) + strlen(item->key) + item->value.capacity + item->shared_bytes;
}

static void item_free(void *pointer)
{
    struct item *item = pointer;

    if (item->kind != NULL) {
        item->kind->free(item->shared);
    }
    free(item->key);
    buf_release(&item->value);
    free(item);
}

static struct item *find_item(struct cache *cache, const char *key)
{
    struct item wanted = {.key = (char *)key};
    struct item **found = tfind(&wanted, &cache->by_key, compare_items);

    return found == NULL ? NULL : *found;
}

static void drop_item(struct cache *cache, struct item *item)
{
    tdelete(item, &cache->by_key, compare_items);
    TAILQ_REMOVE(&cache->by_use, item, by_use);
    cache->used_bytes -= item_cost(item);
    item_free(item);
}

struct cache *cache_new(size_t budget_bytes)
{
    struct cache *cache = mem_alloc(sizeof(*cache));

    pthread_mutex_init(&cache->mutex, NULL);
    TAILQ_INIT(&cache->by_use);
    cache->budget_bytes = budget_bytes;
    return cache;
}

struct cache *cache_new_for_epoch(size_t budget_bytes, const _Atomic int64_t *epoch)
{
    struct cache *cache = cache_new(budget_bytes);

    cache->epoch = epoch;
    return cache;
}

/* Takes the mutex, and drops the items of an earlier epoch. */
static void lock_current(struct cache *cache)
{
    pthread_mutex_lock(&cache->mutex);
    if (cache->epoch != NULL && *cache->epoch != cache->epoch_of_items) {
        cache->epoch_of_items = *cache->epoch;
        tdestroy(cache->by_key, item_free);
        cache->by_key = NULL;
        cache->used_bytes = 0;
        TAILQ_INIT(&cache->by_use);
    }
}

void cache_free(struct cache *cache)
{
    if (cache != NULL) {
        tdestroy(cache->by_key, item_free);
        pthread_mutex_destroy(&cache->mutex);
        free(cache);
    }
}

static struct item *use_item(struct cache *cache, const char *key)
{
    struct item *item = find_item(cache, key);

    if (item != NULL) {
        TAILQ_REMOVE(&cache->by_use, item, by_use);
        TAILQ_INSERT_TAIL(&cache->by_use, item, by_use);
    }
    return item;
}

bool cache_get(struct cache *cache, const char *key, struct buf *value)
{
    lock_current(cache);
    struct item *item = use_item(cache, key);
    if (item != NULL) {
        buf_add(value, buf_span(&item->value));
    }
    pthread_mutex_unlock(&cache->mutex);
    return item != NULL;
}

void *cache_get_shared(struct cache *cache, const char *key)
{
    lock_current(cache);
    struct item *item = use_item(cache, key);
    void *value = item == NULL ? NULL : item->kind->share(item->shared);
    pthread_mutex_unlock(&cache->mutex);
    return value;
}

static void insert_item(struct cache *cache, const char *key, struct item *item)
{
    item->key = mem_strdup(key);

    lock_current(cache);
    struct item *old = find_item(cache, key);
    if (old != NULL) {
        drop_item(cache, old);
    }
    if (item_cost(item) > cache->budget_bytes / 2) {
        item_free(item);
    } else {
        mem_check(tsearch(item, &cache->by_key, compare_items));
        TAILQ_INSERT_TAIL(&cache->by_use, item, by_use);
        cache->used_bytes += item_cost(item);
    }
    for (struct item *oldest = TAILQ_FIRST(&cache->by_use), *next = NULL;
         oldest != NULL && cache->used_bytes > cache->budget_bytes; oldest = next) {
        next = TAILQ_NEXT(oldest, by_use);
        drop_item(cache, oldest);
    }
    pthread_mutex_unlock(&cache->mutex);
}

void cache_put(struct cache *cache, const char *key, struct span value)
{
    struct item *item = mem_alloc(sizeof(*item));

    buf_add(&item->value, value);
    insert_item(cache, key, item);
}

void cache_remove(struct cache *cache, const char *key)
{
    lock_current(cache);
    struct item *item = find_item(cache, key);
    if (item != NULL) {
        drop_item(cache, item);
    }
    pthread_mutex_unlock(&cache->mutex);
}

void cache_add_keys(struct cache *cache, struct strings *keys)
{
    lock_current(cache);
    for (struct item *item = TAILQ_FIRST(&cache->by_use); item != NULL;
         item = TAILQ_NEXT(item, by_use)) {
        strings_add(keys, span_of(item->key));
    }
    pthread_mutex_unlock(&cache->mutex);
}

void cache_put_shared(struct cache *cache, const char *key, const struct cache_kind *kind,
                      void *value, size_t bytes)
{
    struct item *item = mem_alloc(sizeof(*item));

    *item = (struct item){.kind = kind, .shared = kind->share(value), .shared_bytes = bytes};
    insert_item(cache, key, item);
}
