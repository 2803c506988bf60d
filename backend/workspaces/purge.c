/* Removing the earlier values of a workspace's variables for good. */
#include "backend/journal/iterator.h"
#include "backend/journal/removal.h"
#include "backend/workspaces/internal.h"
#include "base/text.h"
#include "base/units.h"

enum {
    /* Keeps a record small. */
    ENTRIES_PER_ORDER_MAX = 1000
};

/* What the journal holds of one workspace. The nodes' rows are not asked: they may be older or
 * newer than the entries that were read. */
struct survey {
    json_t *with_values; /* The numbers of the entries that have values. */
    json_t *damaged;
    json_t *periods; /* [entry, from, until] for each set of values that was replaced. */
    int64_t current; /* The one whose values are in force, or 0. */
    int64_t current_since_ms;
    bool is_known;
};

static void survey_release(struct survey *survey)
{
    json_decref(survey->with_values);
    json_decref(survey->damaged);
    json_decref(survey->periods);
}

static void survey_add(struct survey *survey, const struct name *name, const struct entry *entry)
{
    struct workspace_record record = workspace_record_decode(entry->record);

    if (entry->record == NULL && entry->number % REGISTRY_SNAPSHOT_EVERY != 0) {
        json_array_append_new(survey->damaged, json_integer(entry->number));
    }
    if (!text_equals(record.workspace, name->text) || record.kind == KIND_WORKSPACE_PURGE) {
        return;
    }
    survey->is_known = true;
    if (entry_has_body(entry) && entry_purge_note(entry) == NULL) {
        json_array_append_new(survey->with_values, json_integer(entry->number));
    }
    if (record.labels_only || record.row.variables_at == survey->current) {
        return;
    }
    int64_t time_ms = 0;
    units_parse_time(field_get_text(entry->record, "time"), &time_ms);
    if (survey->current != 0) {
        json_array_append_new(survey->periods,
                              json_pack("[III]", (json_int_t)survey->current,
                                        (json_int_t)survey->current_since_ms, (json_int_t)time_ms));
    }
    survey->current = record.row.variables_at;
    survey->current_since_ms = time_ms;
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

static bool list_has(const json_t *list, const json_t *item)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_equal(json_array_get(list, i), item)) {
            return true;
        }
    }
    return false;
}

/* Leaves `variables` NULL if the entry is damaged or purged. */
static enum status read_variables(struct journals *journals, int64_t number, json_t **variables,
                                  struct error *err)
{
    json_auto_t *document = NULL;
    enum status status =
        journal_read_document(journals, WORKSPACES_JOURNAL, number, &document, err);

    *variables = json_incref(json_object_get(document, "variables"));
    return status == ST_DAMAGED || (status == ST_REFUSED && err->cause == CAUSE_PURGED) ? ST_OK
                                                                                        : status;
}

/* Values that cannot be read may have been anything. */
static bool has_replaced_value(const json_t *earlier, const json_t *current)
{
    bool found = earlier == NULL;

    for (size_t i = 0; !found && i < json_array_size(earlier); i++) {
        found = !list_has(current, json_array_get(earlier, i));
    }
    return found;
}

/* A change that only added variables has replaced nothing, so its period is left out. */
static enum status purge_related(struct journals *journals, const struct survey *survey,
                                 struct values_purge purge, struct error *err)
{
    json_auto_t *current = NULL;
    json_auto_t *periods = json_array();
    enum status status =
        survey->current == 0 ? ST_OK : read_variables(journals, survey->current, &current, err);

    for (size_t i = 0; status == ST_OK && i < json_array_size(survey->periods); i++) {
        const json_t *period = json_array_get(survey->periods, i);
        const json_t *number = json_array_get(period, 0);
        json_auto_t *earlier = NULL;

        if (!list_has(survey->with_values, number)) {
            continue;
        }
        status = read_variables(journals, json_integer_value(number), &earlier, err);
        if (has_replaced_value(earlier, current)) {
            json_array_append_new(
                periods, json_pack("[OO]", json_array_get(period, 1), json_array_get(period, 2)));
        }
    }
    return status == ST_OK && json_array_size(periods) > 0
               ? purge.purge_related(purge.self, periods, err)
               : status;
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
                             struct values_purge purge, json_t **report, struct error *err)
{
    SCOPED(survey) survey = {
        .with_values = json_array(), .damaged = json_array(), .periods = json_array()};
    SCOPED(workspace) unregistered = {0};
    json_auto_t *old = json_array();
    struct removal removal = {.journals = workspaces->journals, .journal = WORKSPACES_JOURNAL};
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
    if (status == ST_OK) {
        status = revision_check(request->actor.revision, revision_of(old),
                                "the list of earlier values", err);
    }
    if (status == ST_OK) {
        status = purge_related(removal.journals, &survey, purge, err);
    }
    for (size_t i = 0; status == ST_OK && !purge.dry_run && i < json_array_size(old);
         i += ENTRIES_PER_ORDER_MAX) {
        struct values_order order = {workspaces->registry, request, old, i};
        int64_t number = 0;

        status = removal_record(&removal, decide_values_order, &order, &number, err);
    }
    if (status == ST_OK) {
        *report = json_pack("{sO sO ss}", "entries", old, "damaged", survey.damaged, "revision",
                            revision_of(old).text);
    }
    return status;
}
