#include "lockd/locks.h"

#include <assert.h>

struct locks {
    const struct locks_driver *driver;
    void *self;
    char *location;
};

struct locks *locks_new(const struct locks_driver *driver, void *self, const char *location)
{
    struct locks *locks = mem_alloc(sizeof(*locks));

    *locks = (struct locks){driver, self, mem_strdup(location)};
    return locks;
}

void locks_free(struct locks *locks)
{
    if (locks != NULL) {
        locks->driver->free(locks->self);
        free(locks->location);
        free(locks);
    }
}

const char *locks_location(const struct locks *locks)
{
    return locks->location;
}

enum status locks_take(struct locks *locks, struct lock_key key, const char *info, int64_t ttl_ms,
                       struct lock *holder, struct error *err)
{
    assert(ttl_ms >= 0);
    return locks->driver->take(locks->self, key, info, ttl_ms, holder, err);
}

enum status locks_set_base(struct locks *locks, struct lock_key key, int64_t base, int64_t ttl_ms,
                           struct lock *holder, struct error *err)
{
    assert(base >= 0 && ttl_ms >= 0);
    return locks->driver->set_base(locks->self, key, base, ttl_ms, holder, err);
}

enum status locks_renew(struct locks *locks, struct lock_key key, int64_t ttl_ms, struct error *err)
{
    assert(ttl_ms >= 0);
    return locks->driver->renew(locks->self, key, ttl_ms, err);
}

enum status locks_release(struct locks *locks, struct lock_key key, enum lock_release when,
                          struct error *err)
{
    return locks->driver->release(locks->self, key, when, err);
}

enum status locks_get(struct locks *locks, const char *name, struct lock *holder, struct error *err)
{
    return locks->driver->get(locks->self, name, holder, err);
}

enum status locks_list(struct locks *locks, struct lock_list *list, struct error *err)
{
    return locks->driver->list(locks->self, list, err);
}

enum status locks_ping(struct locks *locks, struct error *err)
{
    return locks->driver->ping(locks->self, err);
}

void locks_inspect(struct locks *locks, struct findings *findings)
{
    locks->driver->inspect(locks->self, findings);
}

void lock_release(struct lock *lock)
{
    free(lock->name);
    free(lock->id);
    free(lock->info);
    *lock = (struct lock){0};
}

void lock_list_release(struct lock_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        lock_release(&list->items[i]);
    }
    free(list->items);
    *list = (struct lock_list){0};
}
