#include "backend/api/view.h"

#include "backend/ledger/records/event.h"
#include "backend/ledger/records/version.h"

/* What callers see of a record. The chain and the digest stay inside. */
static const char *const public_members[] = {
    "kind",         "time",         "actor",      "address",      "lock",           "reason",
    "serial",       "lineage",      "size",       "resources",    "client_version", "encrypted",
    "from_version", "from_refusal", "decides",    "error",        "message",        "head",
    "refusal",      "holder",       "origin",     "imported_at",  "importing",      "forced",
    "of_version",   "versions",     "copies",     "resource",     "compared",       "reverts",
    "run",          "login",        "actor_name", "renamed_from", "renamed_to",     "run_people",
    "move",
};

static json_t *mark_damage(json_t *view, const struct entry *entry)
{
    if (entry->damage != NULL) {
        doc_set_text(view, "kind", "damaged");
        doc_set_text(view, "message", entry->damage);
    }
    return view;
}

static void add_context(json_t *view, const struct entry *entry)
{
    json_t *context = record_describe_context(entry->record);

    if (context != NULL) {
        json_object_set_new(view, "context", context);
    }
}

static json_t *view_entry(const struct entry *entry, const char *number_key, int64_t number)
{
    json_t *view = json_object();

    doc_set_number(view, number_key, number);
    for (size_t i = 0; i < COUNT_OF(public_members); i++) {
        doc_copy_member(view, entry->record, public_members[i]);
    }
    add_context(view, entry);
    if (entry_purge_note(entry) != NULL) {
        doc_copy_member(view, entry->seal, "purged");
    }
    return mark_damage(view, entry);
}

json_t *view_version(const struct entry *version)
{
    json_t *view = view_entry(version, "version", version->number);

    if (kind_of(view) == KIND_WRITE && version_of(version).lock.json == NULL) {
        doc_set_flag(view, "unlocked", true);
    }
    doc_set_text(view, "new_name", head_renamed_to(version));
    /* An import counts from when it came here, although its record has the source's time. */
    struct version record = version_of(version);
    if (record.imported_at != NULL) {
        doc_set_text(view, "time", record.imported_at);
        doc_set_text(view, "original_time", record.by.time);
    }
    return view;
}

json_t *view_event(const struct entry *event)
{
    return view_entry(event, "id", event->number);
}

json_t *view_run_record(const struct entry *entry)
{
    static const char *const members[] = {"kind",         "time",       "actor",      "actor_name",
                                          "renamed_from", "renamed_to", "run_people", "address",
                                          "reason",       "status"};
    json_t *view = json_object();

    doc_set_number(view, "id", entry->number);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        doc_copy_member(view, entry->record, members[i]);
    }
    add_context(view, entry);
    if (doc_number(entry->record, "run", 0) > 0) {
        doc_set_number(view, "run_number", doc_number(entry->record, "run", 0));
    }
    return mark_damage(view, entry);
}

json_t *view_refusal(const struct entry *event)
{
    json_t *view = view_entry(event, "id", event->damage ? event->number : refusal_id(event));

    json_object_del(view, "kind");
    json_object_del(view, "refusal");
    if (event->damage != NULL) {
        doc_set_text(view, "error", cause_name(CAUSE_DAMAGED));
    }
    return view;
}

json_t *view_side(const struct side *side)
{
    if (side->entry.number == 0) {
        return json_null();
    }
    return side->ref.is_refusal ? view_refusal(&side->entry) : view_version(&side->entry);
}
