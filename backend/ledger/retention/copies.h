/* Finding a state's other versions and refusals that hold the same content, whatever its serial. */
#pragma once

#include "backend/ledger/internal.h"

enum {
    COPIES_MAX = 1000
};

/* Gives {"versions", "refusals"}: up to COPIES_MAX numbers each, of those that still have their
 * body. It has "incomplete" if some could not be compared or listed. Without a readable body,
 * `original` is followed only through rollbacks, adoptions, and what its purge recorded. */
enum status copies_find(struct ledger *ledger, const struct name *name,
                        const struct entry *original, json_t **copies, struct error *err);
