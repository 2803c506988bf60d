/* Removing the earlier values of a workspace's variables for good. */
#include "backend/journal/removal.h"
#include "backend/ledger/read.h"
#include "backend/ledger/recover/change.h"
#include "backend/workspaces/internal.h"
#include "base/text.h"

enum {
    /* Keeps a record small. */
    ENTRIES_PER_ORDER_MAX = 1000
};

/* What the journal holds of one workspace. The nodes' rows are not asked: they may be older or
 * newer than the entries that were read. */
struct survey {
    json_t *holders; /* The numbers of the entries that have values. */
    json_t *damaged;
    int64_t current; /* The one whose values are in force, or 0. */
    bool is_known;
};

static void survey_release(struct survey *survey)
{
    json_decref(survey->holders);
    json_decref(survey->damaged);
}

static void survey_add(struct survey *survey, const struct name *name, const struct entry *entry)
{
    if (entry->record == NULL && entry->number % REGISTRY_SNAPSHOT_EVERY != 0) {
        json_array_append_new(survey->damaged, json_integer(entry->number));
    }
    if (!text_equals(doc_text(entry->record, "workspace", NULL), name->text) ||
        kind_of(entry->record) == KIND_WORKSPACE_PURGE) {
        return;
    }
    survey->is_known = true;
    if (!doc_flag(entry->record, "labels_only")) {
        survey->current = doc_number(json_object_get(entry->record, "row"), "variables_at", 0);
    }
    if (entry_has_body(entry) && entry_purge_note(entry) == NULL) {
        json_array_append_new(survey->holders, json_integer(entry->number));
    }
}

static enum status survey_journal(struct journals *journals, const struct name *name,
                                  struct survey *survey, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(journals, WORKSPACES_JOURNAL, &head, err);

    for (int64_t done = 0; status == ST_OK && done < head.number; done += LEDGER_PAGE_ROWS) {
        SCOPED(entry_page) page = {0};
        int64_t left = head.number - done;
        size_t count = left < LEDGER_PAGE_ROWS ? (size_t)left : LEDGER_PAGE_ROWS;

        status = journal_read_many(journals, WORKSPACES_JOURNAL, done + 1, count, page.rows, err);
        for (size_t i = 0; status == ST_OK && i < count; i++) {
            survey_add(survey, name, &page.rows[i]);
        }
    }
    return status;
}

/* Values that were replaced never come back into force, so it does not matter what was committed
 * since the survey. */
static enum status append_order(struct registry *registry, const struct workspace_request *request,
                                json_t *ranges, int64_t *number, struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        SCOPED(registry_view) view = {0};
        json_auto_t *fields = workspace_record_new(KIND_WORKSPACE_PURGE, request);

        json_object_set(fields, "entries", ranges);
        status = registry_read(registry, request->name->text, false, &view, err);
        if (status == ST_OK) {
            status = registry_append(registry, &view, fields, NULL, err);
        }
        *number = view.head.number + 1;
    }
    return status;
}

/* Success is what the store shows, not what was sent to it. */
static enum status drop(struct journals *journals, int64_t number, const struct entry *order,
                        struct error *err)
{
    SCOPED(entry) entry = {0};
    enum status status = removal_apply(journals, WORKSPACES_JOURNAL, number, order, err);

    if (status == ST_OK) {
        status = journal_read(journals, WORKSPACES_JOURNAL, number, &entry, err);
    }
    return status != ST_OK || entry_purge_note(&entry) != NULL
               ? status
               : error_set(err, ST_UNSURE, "the store still has values. Run the purge again");
}

/* Of the `numbers`, takes as many from `first` on as one record can name. */
static enum status purge_some(struct registry *registry, const struct workspace_request *request,
                              const json_t *numbers, size_t first, struct error *err)
{
    size_t end = first + ENTRIES_PER_ORDER_MAX;
    json_auto_t *ranges = json_array();
    SCOPED(entry) order = {0};
    int64_t at = 0;

    end = end < json_array_size(numbers) ? end : json_array_size(numbers);
    for (size_t i = first; i < end; i++) {
        ranges_add(ranges, json_integer_value(json_array_get(numbers, i)));
    }
    enum status status = append_order(registry, request, ranges, &at, err);
    if (status == ST_OK) {
        status = journal_read(registry_journals(registry), WORKSPACES_JOURNAL, at, &order, err);
    }
    for (size_t i = first; status == ST_OK && i < end; i++) {
        status = drop(registry_journals(registry), json_integer_value(json_array_get(numbers, i)),
                      &order, err);
    }
    return status;
}

enum status workspaces_purge(struct workspaces *workspaces, const struct workspace_request *request,
                             bool dry_run, json_t **report, struct error *err)
{
    SCOPED(survey) survey = {.holders = json_array(), .damaged = json_array()};
    SCOPED(workspace) unregistered = {0};
    json_auto_t *old = json_array();
    enum status status =
        survey_journal(registry_journals(workspaces->registry), request->name, &survey, err);

    /* A mistyped name must not pass for a workspace with nothing to purge. */
    if (status == ST_OK && !survey.is_known) {
        status = workspaces_get(workspaces, request->name, &unregistered, err);
    }
    for (size_t i = 0; i < json_array_size(survey.holders); i++) {
        if (json_integer_value(json_array_get(survey.holders, i)) != survey.current) {
            json_array_append(old, json_array_get(survey.holders, i));
        }
    }
    for (size_t i = 0; status == ST_OK && !dry_run && i < json_array_size(old);
         i += ENTRIES_PER_ORDER_MAX) {
        status = purge_some(workspaces->registry, request, old, i, err);
    }
    if (status == ST_OK) {
        *report = json_pack("{sO sO}", "entries", old, "damaged", survey.damaged);
    }
    return status;
}
