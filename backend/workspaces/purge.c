/* Removing the earlier values of a workspace's variables for good. */
#include "backend/journal/iterator.h"
#include "backend/journal/removal.h"
#include "backend/workspaces/internal.h"
#include "base/text.h"

enum {
    /* Keeps a record small. */
    ENTRIES_PER_ORDER_MAX = 1000
};

/* What the journal holds of one workspace. The nodes' rows are not asked: they may be older or
 * newer than the entries that were read. */
struct survey {
    json_t *with_values; /* The numbers of the entries that have values. */
    json_t *damaged;
    int64_t current; /* The one whose values are in force, or 0. */
    bool is_known;
};

static void survey_release(struct survey *survey)
{
    json_decref(survey->with_values);
    json_decref(survey->damaged);
}

static void survey_add(struct survey *survey, const struct name *name, const struct entry *entry)
{
    if (entry->record == NULL && entry->number % REGISTRY_SNAPSHOT_EVERY != 0) {
        json_array_append_new(survey->damaged, json_integer(entry->number));
    }
    if (!text_equals(workspace_record_decode(entry->record).workspace, name->text) ||
        kind_of(entry->record) == KIND_WORKSPACE_PURGE) {
        return;
    }
    survey->is_known = true;
    if (!workspace_record_decode(entry->record).labels_only) {
        survey->current = workspace_record_decode(entry->record).row.variables_at;
    }
    if (entry_has_body(entry) && entry_purge_note(entry) == NULL) {
        json_array_append_new(survey->with_values, json_integer(entry->number));
    }
}

static enum status survey_journal(struct journals *journals, const struct name *name,
                                  struct survey *survey, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(journals, WORKSPACES_JOURNAL, &head, err);
    SCOPED(journal_iterator) entries =
        journal_forwards(journals, WORKSPACES_JOURNAL, 1, head.number, err);

    for (const struct entry *entry; (entry = journal_next(&entries)) != NULL;) {
        survey_add(survey, name, entry);
    }
    return status == ST_OK ? entries.status : status;
}

struct values_order {
    struct projection *registry;
    const struct workspace_request *request;
    const json_t *numbers; /* The order takes as many from `first` on as one record can name. */
    size_t first;
};

/* Values that were replaced never come back into force, so it does not matter what was committed
 * since the survey. */
static enum status decide_values_order(void *self, const struct entry *head,
                                       const struct orders *earlier, json_t **fields,
                                       struct error *err)
{
    const struct values_order *order = self;
    json_t *ranges = json_array();

    (void)earlier;
    for (size_t i = order->first;
         i < json_array_size(order->numbers) && i < order->first + ENTRIES_PER_ORDER_MAX; i++) {
        ranges_add(ranges, json_integer_value(json_array_get(order->numbers, i)));
    }
    struct workspace_record record = workspace_record_start(KIND_WORKSPACE_PURGE, order->request);

    *fields = workspace_record_encode(&record);
    json_object_set_new(*fields, "entries", ranges);
    return projection_snapshot_if_due(order->registry, head, err);
}

enum status workspaces_purge(struct workspaces *workspaces, const struct workspace_request *request,
                             bool dry_run, json_t **report, struct error *err)
{
    SCOPED(survey) survey = {.with_values = json_array(), .damaged = json_array()};
    SCOPED(workspace) unregistered = {0};
    json_auto_t *old = json_array();
    struct removal removal = {.journals = ledger_journals(workspaces->options.ledger),
                              .journal = WORKSPACES_JOURNAL};
    enum status status = survey_journal(removal.journals, request->name, &survey, err);

    /* A mistyped name must not pass for a workspace with nothing to purge. */
    if (status == ST_OK && !survey.is_known) {
        status = workspaces_get(workspaces, request->name, &unregistered, err);
    }
    for (size_t i = 0; i < json_array_size(survey.with_values); i++) {
        if (json_integer_value(json_array_get(survey.with_values, i)) != survey.current) {
            json_array_append(old, json_array_get(survey.with_values, i));
        }
    }
    for (size_t i = 0; status == ST_OK && !dry_run && i < json_array_size(old);
         i += ENTRIES_PER_ORDER_MAX) {
        struct values_order order = {workspaces->registry, request, old, i};
        int64_t number = 0;

        status = removal_record(&removal, decide_values_order, &order, &number, err);
    }
    if (status == ST_OK) {
        *report = json_pack("{sO sO}", "entries", old, "damaged", survey.damaged);
    }
    return status;
}
