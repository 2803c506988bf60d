/* One state's versions at its source, and reading them. */
#pragma once

#include "migrate/migration.h"

struct reading {
    struct migration *migration;
    struct migration_item *item;
    struct source_versions versions; /* With ids as they are recorded: in valid UTF-8. */
    char *origin;                    /* Likewise. */
};

/* Start with the first two members. ST_LOCKED: the state is in use at the source. */
enum status reading_begin(struct reading *reading, struct error *err);
void reading_release(struct reading *reading);

/* Leaves `content` empty for a delete marker.
 * ST_DAMAGED: the version is no state, or is gone, and will stay so. */
enum status reading_load(struct reading *reading, const struct source_version *version,
                         struct content *content, struct error *err);

/* Notes that an old version is passed over. */
void reading_skip(struct reading *reading, const struct error *why);
