/* Guesses a journal's last number from listings, in few requests however long it is. */
#pragma once

#include "backend/store/store.h"

/* Gives the highest number that was listed, or `known` if none above it was. Listings can omit
 * keys, so only a probe of the next number proves a head. */
enum status hint_last_number(struct store *store, const char *journal, int64_t known, int64_t *last,
                             struct error *err);
