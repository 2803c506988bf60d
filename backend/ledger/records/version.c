#include "backend/ledger/records/version.h"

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
