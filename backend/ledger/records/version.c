#include "backend/ledger/records/version.h"

#include <inttypes.h>

#include "backend/ledger/records/context_links.h"
#include "base/text.h"
#include "base/units.h"

CODEC_DEFINE(content_facts, CONTENT_FACTS_FIELDS)
CODEC_DEFINE(import_origin, IMPORT_ORIGIN_FIELDS)
CODEC_DEFINE(binding, BINDING_FIELDS)
CODEC_DEFINE(version, VERSION_FIELDS)

struct version version_of(const struct entry *entry)
{
    return version_decode(entry->record);
}

struct context record_context(const json_t *record)
{
    struct context original = field_get_import_origin(record, "origin").context;

    return original.json != NULL ? original : field_get_context(record, "context");
}

json_t *record_describe_context(const json_t *record)
{
    struct context context = record_context(record);

    return context.json == json_object_get(record, "context") ? context_describe(&context)
                                                              : context_describe_imported(&context);
}

bool record_is_destroy(const json_t *record)
{
    return text_equals(field_get_lock_stamp(record, "lock").operation, OPERATION_DESTROY) ||
           text_equals(record_context(record).command, OPERATION_DESTROY);
}

struct version version_start(enum kind kind, const struct actor *actor, const char *reason)
{
    struct version version = version_decode(NULL);

    version.kind = kind;
    version.by = authorship_of(actor, reason);
    return version;
}

bool version_decides_refusal(const struct version *version)
{
    return version->from_refusal != 0 &&
           (version->kind == KIND_ADOPT || version->kind == KIND_MERGE);
}

const char *head_renamed_to(const struct entry *head)
{
    struct intent intent = version_of(head).intent;

    return intent.kind == KIND_RENAME && intent.done_at != 0 ? intent.to : NULL;
}

enum status head_check_open(const struct entry *head, struct error *err)
{
    struct version version = version_of(head);

    if (head_renamed_to(head) != NULL) {
        return error_refuse(err, CAUSE_RENAMED,
                            "%s was renamed to %s. Put the new name into your configuration, or "
                            "update your branch. %s renamed it at %.32s",
                            version.intent.from, version.intent.to,
                            authorship_label(version.by).text, version.by.time);
    }
    if (version.intent.json != NULL) {
        return intent_refuse(&version.intent, err);
    }
    if (!version.importing) {
        return ST_OK;
    }
    return error_refuse(err, CAUSE_IMPORTING,
                        "this state is half-imported: version %" PRId64 " is not the newest that "
                        "its source had. Wait for the import, or run it again. If the source is "
                        "gone, choose the current version with `tfledger rollback`",
                        head->number);
}

bool import_arrival(const struct entry *entry, int64_t *time_ms)
{
    struct version version = version_of(entry);
    const char *time = version.imported_at != NULL ? version.imported_at : version.by.time;

    return time != NULL && units_parse_time(time, time_ms);
}
