/* Brings one state's new versions to the target, and reads them back. */
#pragma once

#include "migrate/migration.h"

/* On success, sets the item's outcome. ST_LOCKED: the state is in use at the source. */
enum status transfer_state(struct migration *migration, struct migration_item *item,
                           struct error *err);
