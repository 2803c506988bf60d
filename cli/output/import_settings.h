/* What `migrate` says of workspaces' settings. No value of a variable is shown. */
#pragma once

#include "migrate/migration.h"

/* What the source has, and what the server did with it. NULL if they were not read. */
json_t *import_settings_describe(const struct migration_item *item);

/* Adds the same description in words, with the item's notes. */
void import_settings_add(struct buf *out, const struct migration_item *item);
