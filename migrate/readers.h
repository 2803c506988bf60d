/* The data sources that still read a migrated state at its source. */
#pragma once

#include "migrate/migration.h"

/* After a run. `found` is the target's answer to /v1/consumers. This adds the data sources and gaps
 * of the states that only the source has, or has news of. `at_target` has the target's names as its
 * keys. It then keeps only the consumers that read a state of the migration, and sets their `name`
 * to that state's. */
void migration_find_readers(struct migration *migration, const json_t *at_target, json_t *found);
