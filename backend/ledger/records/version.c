#include "backend/ledger/records/version.h"

#include <inttypes.h>

CODEC_DEFINE(content_facts, CONTENT_FACTS_FIELDS)
CODEC_DEFINE(import_origin, IMPORT_ORIGIN_FIELDS)
CODEC_DEFINE(version, VERSION_FIELDS)

struct version version_of(const struct entry *entry)
{
    return version_decode(entry->record);
}

struct version version_start(enum kind kind, const struct actor *actor, const char *reason)
{
    struct version version = version_decode(NULL);

    version.kind = kind;
    version.by = authorship_of(actor, reason);
    return version;
}

enum status import_check_finished(const struct entry *head, struct error *err)
{
    if (!version_of(head).importing) {
        return ST_OK;
    }
    return error_refuse(err, CAUSE_IMPORTING,
                        "this state is half-imported: version %" PRId64 " is not the newest that "
                        "its source had. Wait for the import, or run it again. If the source is "
                        "gone, choose the current version with `tfledger rollback`",
                        head->number);
}
