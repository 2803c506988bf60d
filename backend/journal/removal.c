#include "backend/journal/removal.h"

#include <string.h>

#include "base/text.h"

struct range ranges_at(const json_t *ranges, size_t index)
{
    const json_t *pair = json_array_get(ranges, index);

    return (struct range){json_integer_value(json_array_get(pair, 0)),
                          json_integer_value(json_array_get(pair, 1))};
}

void ranges_add(json_t *ranges, int64_t number)
{
    size_t count = json_array_size(ranges);

    if (count > 0 && ranges_at(ranges, count - 1).last == number - 1) {
        json_array_set_new(json_array_get(ranges, count - 1), 1, json_integer(number));
    } else {
        json_array_append_new(ranges, json_pack("[II]", (json_int_t)number, (json_int_t)number));
    }
}

static bool ranges_contain(const json_t *ranges, int64_t number)
{
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        struct range range = ranges_at(ranges, i);

        if (range.first <= number && number <= range.last) {
            return true;
        }
    }
    return false;
}

static char *journal_beside(const struct entry *entry, const char *topic)
{
    const char *journal = doc_text(entry->record, "journal", "");
    const char *slash = strrchr(journal, '/');

    return mem_printf("%.*s/%s", slash == NULL ? 0 : (int)(slash - journal), journal, topic);
}

static bool is_of_runs(const struct entry *entry)
{
    const char *topic = strrchr(doc_text(entry->record, "journal", ""), '/');

    return topic != NULL && text_list_has("runs,run-files,run-logs", topic + 1);
}

static bool is_of_workspaces(const struct entry *entry)
{
    return text_equals(doc_text(entry->record, "journal", NULL), "system/workspaces");
}

char *removal_events_journal(const struct entry *entry)
{
    if (is_of_workspaces(entry)) {
        return journal_beside(entry, "workspaces");
    }
    return journal_beside(entry, is_of_runs(entry) ? "runs" : "events");
}

static bool drop_covers(const json_t *order, const struct entry *entry)
{
    const json_t *record = entry->record;
    bool is_upload = kind_of(record) == KIND_UPLOAD;
    const char *drop = doc_text(order, "drop", NULL);
    bool of_run = doc_number(order, "run", -1) == doc_number(record, "run", 0);

    if (text_equals(drop, DROP_ALL)) {
        return of_run || (is_upload && doc_number(order, "configuration", -1) ==
                                           doc_number(record, "configuration", 0));
    }
    if (text_equals(drop, DROP_UNUSED)) {
        return is_upload && ranges_contain(json_object_get(order, "entries"), entry->number);
    }
    return text_equals(drop, DROP_SPENT) && of_run && doc_flag(record, DROP_MARK);
}

bool removal_covers(const struct entry *event, const struct entry *entry)
{
    SCOPED_FREE char *events = removal_events_journal(entry);
    enum kind kind = kind_of(event->record);
    bool is_refusal = text_equals(doc_text(entry->record, "journal", NULL), events);

    if (!text_equals(doc_text(event->record, "journal", NULL), events)) {
        return false;
    }
    if (is_of_runs(entry)) {
        return drop_covers(event->record, entry);
    }
    if (is_of_workspaces(entry)) {
        return kind == KIND_WORKSPACE_PURGE &&
               text_equals(doc_text(event->record, "workspace", NULL),
                           doc_text(entry->record, "workspace", NULL)) &&
               ranges_contain(json_object_get(event->record, "entries"), entry->number);
    }
    if (kind == KIND_PURGE) {
        return doc_number(event->record, is_refusal ? "refusal" : "of_version", 0) == entry->number;
    }
    return kind == KIND_PRUNE && !is_refusal &&
           ranges_contain(json_object_get(event->record, "versions"), entry->number);
}

static enum status drop_body(void *self, const struct entry *entry, struct buf *object,
                             struct replacement *replacement, struct error *err)
{
    const struct entry *event = self;

    (void)err;
    if (!entry_has_body(entry) || !removal_covers(event, entry) ||
        (entry_purge_note(entry) != NULL && object->len == entry->header.len)) {
        return ST_OK;
    }
    json_t *note = json_object();
    doc_set_number(note, "event", event->number);
    doc_set_text(note, "kind", doc_text(event->record, "kind", NULL));
    doc_set_text(note, "time", doc_text(event->record, "time", NULL));
    replacement->notes = json_pack("{so}", "purged", note);
    replacement->wanted = true;
    return ST_OK;
}

enum status removal_apply(struct journals *journals, const char *journal, int64_t number,
                          const struct entry *event, struct error *err)
{
    return journal_replace(journals, journal, number, drop_body, (void *)event, err);
}
