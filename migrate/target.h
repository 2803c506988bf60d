/* The server that states are brought to. Safe from any thread. Versions are the protocol's. */
#pragma once

#include "backend/ledger/recover/import.h"
#include "migrate/version_row.h"

struct target {
    void *self;

    /* `head` becomes NULL if the name has no version. */
    enum status (*head)(void *self, const struct name *name, json_t **head, struct error *err);
    /* Every version, newest first. */
    enum status (*history)(void *self, const struct name *name, json_t **versions,
                           struct error *err);
    enum status (*read)(void *self, const struct name *name, int64_t number, struct buf *bytes,
                        struct error *err);
    /* Fails as ledger_import does. */
    enum status (*append)(void *self, const struct name *name, int64_t expect,
                          const struct import_version *version, json_t **appended,
                          struct error *err);
    /* Gives the report of workspaces_import. */
    enum status (*take_settings)(void *self, const struct name *name, const char *origin,
                                 const json_t *settings, json_t **report, struct error *err);
};
