#include "backend/runs/drop.h"

#include "backend/journal/removal.h"
#include "backend/runs/files.h"
#include "backend/runs/logs.h"
#include "base/text.h"

void drop_order(json_t *fields, const json_t *run, bool everything)
{
    doc_set_text(fields, "drop", everything ? DROP_ALL : DROP_SPENT);
    if (everything) {
        doc_copy_member(fields, run_own(run), "configuration");
    }
}

static void add_entry(json_t *targets, struct journal_name journal, int64_t number)
{
    removal_add_range(targets, journal.text, (struct range){number, number});
}

static enum status find_entries_of_run(void *self, const struct entry *order, json_t *targets,
                                       struct error *err)
{
    const struct book *book = self;
    const json_t *run = json_object_get(order->record, "state");
    json_auto_t *files = NULL;
    struct range logs = {0};
    /* The run's own list lacks a file that was stored just as its plan ended. */
    enum status status = files_of_run(book, run, &files, err);

    add_entry(targets, runs_of(book->name), doc_number(run_own(run), "variables", 0));
    for (size_t i = 0; i < json_array_size(files); i++) {
        add_entry(targets, run_files_of(book->name),
                  doc_number(json_array_get(files, i), "entry", 0));
    }
    if (status != ST_OK || !text_equals(doc_text(order->record, "drop", NULL), DROP_ALL)) {
        return status;
    }
    add_entry(targets, runs_of(book->name), doc_number(run_own(run), "start", 0));
    add_entry(targets, run_files_of(book->name), doc_number(run_own(run), "upload", 0));
    status = logs_extent(book, run, &logs, err);
    removal_add_range(targets, run_logs_of(book->name).text, logs);
    return status;
}

static struct removal removal_of_runs(const struct book *book, const struct journal_name *journal)
{
    return (struct removal){book->runs->journals, journal->text, find_entries_of_run, (void *)book};
}

enum status drop_finish(const struct book *book, struct error *err)
{
    struct journal_name journal = runs_of(book->name);
    struct removal removal = removal_of_runs(book, &journal);
    SCOPED(orders) orders = {0};

    return removal_finish(&removal, &book->head, &orders, err);
}

struct run_order {
    int64_t after;
    json_t *record;
};

static enum status decide_if_unchanged(void *self, const struct entry *head,
                                       const struct orders *earlier, json_t **fields,
                                       struct error *err)
{
    const struct run_order *order = self;

    (void)earlier;
    if (head->number != order->after) {
        return error_set(err, ST_CHANGED, "the runs have moved on");
    }
    *fields = json_incref(order->record);
    return ST_OK;
}

enum status drop_record(const struct book *book, json_t *fields, json_t *run, struct error *err)
{
    struct journal_name journal = runs_of(book->name);
    struct removal removal = removal_of_runs(book, &journal);
    json_auto_t *record = fields;
    int64_t number = 0;

    book_complete_record(book, record, run);

    enum status status =
        removal_record(&removal, decide_if_unchanged,
                       &(struct run_order){book->head.number, record}, &number, err);
    return status == ST_CHANGED ? ST_EXISTS : status;
}

enum status drop_late(const struct book *book, int64_t number, struct journal_name journal,
                      int64_t entry, struct error *err)
{
    SCOPED(entry) end = {0};
    int64_t at = 0;
    enum status status = book_locate(book, number, &at, err);

    if (status == ST_OK) {
        status = journal_read(book->runs->journals, runs_of(book->name).text, at, &end, err);
    }
    return status == ST_OK ? removal_apply(book->runs->journals, &end, journal.text, entry, err)
                           : status;
}
