/* Brings the settings of a workspace, once its state has arrived. The server decides which of them
 * it takes. */
#pragma once

#include "migrate/migration.h"

/* Reads them into the item, and notes what will not come. Asks the target nothing. */
enum status workspace_settings_read(const struct migration *migration, struct migration_item *item,
                                    struct error *err);

/* That, and offers them to the target. */
enum status workspace_settings_bring(const struct migration *migration, struct migration_item *item,
                                     struct error *err);

/* The settings in a workspace as /v1 gives it, without any sensitive value. */
json_t *workspace_settings_of_view(const json_t *view);
