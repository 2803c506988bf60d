/* Finds which entries a journal has, where there may be holes and a listing may omit keys. */
#pragma once

#include "backend/store/store.h"

/* The first `len` bytes of an entry, or all for 0.
 * ST_ABSENT: there is no such object.
 * ST_DAMAGED: the store works, and will not give this object. */
enum status survey_fetch(struct store *store, const char *journal, int64_t number, size_t len,
                         struct store_object *object, struct error *err);

/* Raises `*last` for as long as an entry exists a little way beyond it. */
enum status survey_end(struct store *store, const char *journal, int64_t *last, struct error *err);

/* The last number, up to `end`, of the hole that starts at `first`. */
enum status survey_hole(struct store *store, const char *journal, int64_t first, int64_t end,
                        int64_t *last, struct error *err);

/* Fails unless the store still gives its marker, without which "nothing there" means nothing. */
enum status survey_check_store(struct store *store, struct error *err);
