/* Opening a tfledger store that a migration names. */
#pragma once

#include "backend/store/store.h"
#include "migrate/source.h"

/* Whether SOURCE names a store: file:DIR, or a folder or s3:// prefix that has a marker. */
bool other_store_is_at(const char *text, const struct source_options *options);

/* Zeroed means none. */
struct other_store {
    struct store *bare;
    struct store *retrying; /* Waits out failures. */
};

/* `text` is file:DIR, DIR or s3://BUCKET/PREFIX. With `make`, a missing folder is made; without, it
 * is ST_ABSENT. Does not look for the marker. */
enum status other_store_open(struct other_store *store, const char *text, bool make,
                             const struct source_options *options, struct error *err);
void other_store_release(struct other_store *store);
