#include "backend/store/store.h"

#include <assert.h>

struct store {
    const struct store_driver *driver;
    void *self;
    char *location;
    char *place;
};

struct store *store_new(const struct store_driver *driver, void *self, const char *location)
{
    struct store *store = mem_alloc(sizeof(*store));

    *store = (struct store){driver, self, mem_strdup(location), NULL};
    return store;
}

void store_free(struct store *store)
{
    if (store != NULL) {
        store->driver->free(store->self);
        free(store->location);
        free(store->place);
        free(store);
    }
}

const char *store_location(const struct store *store)
{
    return store->location;
}

void store_set_place(struct store *store, char *place)
{
    store->place = place;
}

const char *store_place(const struct store *store)
{
    return store->place;
}

enum status store_create(struct store *store, const char *key, struct span body, struct error *err)
{
    return store->driver->create(store->self, key, body, err);
}

enum status store_get(struct store *store, const char *key, struct store_range range,
                      struct store_object *object, struct error *err)
{
    return store->driver->get(store->self, key, range, object, err);
}

enum status store_list(struct store *store, const struct store_query *query,
                       struct store_page *page, struct error *err)
{
    assert(query->limit >= 1 && query->limit <= STORE_PAGE_MAX);
    return store->driver->list(store->self, query, page, err);
}

enum status store_replace(struct store *store, const char *key, const char *tag, struct span body,
                          struct error *err)
{
    return store->driver->replace(store->self, key, tag, body, err);
}

void store_inspect(struct store *store, struct findings *findings)
{
    store->driver->inspect(store->self, findings);
}

void store_reserve(struct store *store, enum store_reserve change)
{
    if (store->driver->reserve != NULL) {
        store->driver->reserve(store->self, change);
    }
}

void store_object_release(struct store_object *object)
{
    buf_release(&object->bytes);
}

void store_page_release(struct store_page *page)
{
    strings_release(&page->names);
}
