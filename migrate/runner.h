/* Works on a migration's states, several at a time: first the versions, then the settings. */
#pragma once

#include "migrate/migration.h"

/* Gives each planned item its outcome, unless stopped. A preview takes the same steps as the run
 * that may follow it, and only pretends to append. */
void migration_run(struct migration *migration, enum migration_mode mode);
