/* Works on a migration's states, several at a time: first the versions, then the settings. */
#pragma once

#include "migrate/migration.h"

/* For a dry run: reads the settings of each planned item. */
void migration_preview(struct migration *migration);

/* Gives each planned item its outcome, unless stopped. */
void migration_run(struct migration *migration);
