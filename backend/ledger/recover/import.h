/* Versions that were written elsewhere. Each is appended as it is, whatever its lineage and serial.
 *
 * Every record of an import but the last says that more follow. While such a record is the head,
 * the state is half-imported, which every node learns from the head that it reads anyway. Any
 * version without the mark, such as a rollback, ends that. */
#pragma once

#include "backend/ledger/content.h"
#include "backend/ledger/recover/commit.h"

enum {
    ORIGIN_TEXT_MAX_BYTES = 2048
};

struct import_version {
    const char *source;            /* Where the state was. */
    const char *id;                /* Which of its versions this is. */
    const char *actor;             /* Who wrote it there. May be NULL. */
    struct context context;        /* Its context there. May be blank. */
    int64_t time_ms;               /* When. 0: not known. */
    const struct content *content; /* NULL: it was deleted there. */
    bool more;
    bool force;
};

/* `request->expect` is required, so that no version can be brought twice.
 * ST_INVALID: the origin is missing, too long, or could hold a credential.
 * ST_REFUSED: as for any change; or CAUSE_STATE_EXISTS, if the head is not from the same source and
 * `force` is not set. */
enum status ledger_import(struct ledger *ledger, const struct change_request *request,
                          const struct import_version *import, struct entry *appended,
                          struct error *err);

/* NULL unless the version was imported. */
const char *import_source(const json_t *record);
