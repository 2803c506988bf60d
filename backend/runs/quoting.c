/* Purging the runs whose plans and logs quote a version, a refusal or variables being purged. */
#include "backend/journal/iterator.h"
#include "backend/journal/order.h"
#include "backend/ledger/records/event.h"
#include "backend/ledger/records/version.h"
#include "backend/ledger/recover/rename.h"
#include "backend/runs/drop.h"
#include "backend/runs/run_lock.h"
#include "base/cache.h"
#include "base/text.h"

enum {
    RECORDS_BUDGET_BYTES = 1024 * 1024
};

/* What is to be purged. */
struct quoted {
    int64_t version; /* 0 for anything else. */
    int64_t time_ms;
    const char *writer;    /* The id of the run that sent it, or NULL. */
    const json_t *periods; /* When the variables were in force, or NULL. */
};

/* What the entries so far say of one run. */
struct run_trace {
    bool has_planned;
    bool is_planning;
    bool quotes;
    bool is_purged;
};

/* A run takes the variables at some moment between its start and the entry that claims its plan. */
static bool overlaps_period(const json_t *periods, int64_t started_ms, int64_t claimed_ms)
{
    for (size_t i = 0; i < json_array_size(periods); i++) {
        const json_t *period = json_array_get(periods, i);

        if (claimed_ms >= json_integer_value(json_array_get(period, 0)) &&
            started_ms <= json_integer_value(json_array_get(period, 1))) {
            return true;
        }
    }
    return false;
}

/* A plan without the lock reads the state at some moment after its base was noted. So it may also
 * have read a version that came before the plan ended. */
static void trace_entry(const struct name *name, struct quoted quoted, const json_t *json,
                        struct run_trace *trace)
{
    struct run_record record = run_record_decode(json);
    const struct run *run = &record.state;
    bool has_planned = run->own.plan.actor != NULL;
    bool came_later = run->own.base < quoted.version;
    struct caller self = {0};

    run_lock_identify(name, run->number, &self);
    trace->quotes |= quoted.writer != NULL && text_equals(quoted.writer, self.run);
    trace->quotes |= has_planned && quoted.version != 0 && run->own.base == quoted.version;
    trace->quotes |= trace->is_planning && came_later && run->kind != RUN_APPLY &&
                     records_time_ms(json) >= quoted.time_ms;
    trace->quotes |= has_planned && !trace->has_planned &&
                     overlaps_period(quoted.periods, run->time, records_time_ms(json));
    trace->has_planned |= has_planned;
    trace->is_planning = run->status == STATUS_PLANNING;
    trace->is_purged |= text_equals(record.drop, DROP_ALL);
}

/* Adds the numbers of those that are not purged yet. Every entry of a run has all that came before,
 * so a damaged one is made up for by the others. */
static enum status find_quoting_runs(const struct run_journal *journal, struct quoted quoted,
                                     json_t *numbers, struct error *err)
{
    int64_t count = journal->newest.index.count > 0 ? journal->newest.index.count : 0;
    SCOPED_FREE struct run_trace *traces = mem_alloc(((size_t)count + 1) * sizeof(*traces));
    SCOPED(journal_iterator) steps = journal_forwards(
        journal->runs->journals, runs_of(journal->name).text, 1, journal->head.number, err);

    for (const struct entry *step; (step = journal_next(&steps)) != NULL;) {
        int64_t number = run_record_decode(step->record).run;

        if (number >= 1 && number <= count) {
            trace_entry(journal->name, quoted, step->record, &traces[number]);
        }
    }
    for (size_t i = 0; i < journal->open_count; i++) {
        const struct run *run = &journal->open[i];

        if (run->status == STATUS_PLANNING && run->own.base < quoted.version && run->number >= 1 &&
            run->number <= count) {
            traces[run->number].quotes = true;
        }
    }
    for (int64_t number = 1; number <= count; number++) {
        if (traces[number].quotes && !traces[number].is_purged) {
            json_array_append_new(numbers, json_integer(number));
        }
    }
    return steps.status;
}

static enum status check_runs_unneeded(const struct run_journal *journal, const json_t *numbers,
                                       struct error *err)
{
    enum status status = ST_OK;

    for (size_t i = 0; status == ST_OK && i < json_array_size(numbers); i++) {
        struct run run;

        status =
            run_journal_find(journal, json_integer_value(json_array_get(numbers, i)), &run, err);
        if (status == ST_OK) {
            status = drop_check_unneeded(journal, &run, err);
        }
    }
    return status;
}

static enum status purge_quoting_run(struct run_journal *journal, struct run *run, void *self,
                                     struct error *err)
{
    const struct purge_request *request = self;

    return drop_run(journal, run, &request->actor, request->reason, err);
}

static enum status purge_quoting_runs(struct runs *runs, const struct purge_request *request,
                                      struct quoted quoted, json_t *numbers, struct error *err)
{
    SCOPED(run_journal) journal = {.runs = runs, .name = request->name};
    enum status status = run_journal_read(&journal, NULL, err);

    if (status != ST_OK || journal.head.number == 0) {
        return status;
    }
    status = find_quoting_runs(&journal, quoted, numbers, err);
    if (status == ST_OK) {
        status = check_runs_unneeded(&journal, numbers, err);
    }
    if (status != ST_OK || request->dry_run) {
        return status;
    }
    /* An earlier try may have been cut short. */
    status = drop_finish(&journal, err);
    for (size_t i = 0; status == ST_OK && i < json_array_size(numbers); i++) {
        struct run run = {.number = json_integer_value(json_array_get(numbers, i))};

        status = run_journal_update(&journal, &run, purge_quoting_run, (void *)request, err);
    }
    return status;
}

static enum status purge_without_engine(const struct quoting_purge *purge, struct quoted quoted,
                                        struct error *err)
{
    struct journals *journals = ledger_journals(purge->ledger);
    struct runs runs = {.ledger = purge->ledger,
                        .journals = journals,
                        .clock = ledger_options_of(purge->ledger)->clock,
                        .records = journals_cache_new(journals, RECORDS_BUDGET_BYTES)};
    enum status status = purge_quoting_runs(&runs, purge->request, quoted, purge->numbers, err);

    cache_free(runs.records);
    return status;
}

/* Runs stay under the name that the state had then. That name may since have been used again, so it
 * counts only if it has the very version that is purged. */
static enum status purge_under_former_name(const struct quoting_purge *purge, const char *text,
                                           const struct entry *target, struct quoted quoted,
                                           struct error *err)
{
    struct purge_request request = *purge->request;
    json_auto_t *numbers = json_array();
    SCOPED(entry) twin = {0};
    struct name former;
    enum status status = name_parse(text, &former, err);

    request.name = &former;
    if (status == ST_OK && quoted.version != 0) {
        status = journal_read(ledger_journals(purge->ledger), versions_of(&former).text,
                              quoted.version, &twin, err);
    }
    if (status != ST_OK || (quoted.version != 0 && !entries_share_original(&twin, target))) {
        return status;
    }
    status = purge_without_engine(
        &(struct quoting_purge){.ledger = purge->ledger, .request = &request, .numbers = numbers},
        quoted, err);
    for (size_t i = 0; i < json_array_size(numbers); i++) {
        struct caller run = {0};

        run_lock_identify(&former, json_integer_value(json_array_get(numbers, i)), &run);
        json_array_append_new(purge->former_runs, json_string(run.run));
    }
    return status;
}

enum status runs_purge_quoting(void *self, const struct entry *target, struct error *err)
{
    const struct purge_request *request = ((const struct quoting_purge *)self)->request;
    struct quoted quoted = {
        .version = request->version,
        .time_ms = records_time_ms(target->record),
        .writer = request->version != 0 ? version_of(target).run : event_of(target).run,
    };

    if (request->version != 0) {
        import_arrival(target, &quoted.time_ms);
    }
    SCOPED(strings) former = {0};
    enum status status = ledger_former_names(((const struct quoting_purge *)self)->ledger,
                                             request->name, &former, err);

    if (status == ST_OK) {
        status = purge_without_engine(self, quoted, err);
    }
    for (size_t i = 0; status == ST_OK && i < former.count; i++) {
        status = purge_under_former_name(self, former.items[i], target, quoted, err);
    }
    return status;
}

enum status runs_purge_planned_in(void *self, const json_t *periods, struct error *err)
{
    return purge_without_engine(self, (struct quoted){.periods = periods}, err);
}
