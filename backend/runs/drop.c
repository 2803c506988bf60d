#include "backend/runs/drop.h"

#include "backend/journal/removal.h"
#include "backend/runs/files.h"
#include "backend/runs/logs.h"
#include "base/parallel.h"
#include "base/text.h"

void drop_order(json_t *fields, const json_t *run, bool everything)
{
    doc_set_text(fields, "drop", everything ? DROP_ALL : DROP_SPENT);
    if (everything) {
        doc_copy_member(fields, run_own(run), "configuration");
    }
}

struct dropping {
    struct runs *runs;
    const struct entry *order;
    struct journal_name journal;
    int64_t first;
};

/* Looks at the seal first, since the body may be large. What is damaged cannot be resealed. */
static enum status drop_one(void *self, size_t index, struct error *err)
{
    const struct dropping *dropping = self;
    struct journals *journals = dropping->runs->journals;
    int64_t number = dropping->first + (int64_t)index;
    SCOPED(entry) entry = {0};
    enum status status = journal_read(journals, dropping->journal.text, number, &entry, err);

    if (status == ST_OK && entry_has_body(&entry) && entry_purge_note(&entry) == NULL &&
        removal_covers(dropping->order, &entry)) {
        status = removal_apply(journals, dropping->journal.text, number, dropping->order, err);
    }
    return status == ST_DAMAGED ? ST_OK : status;
}

struct targets {
    struct dropping dropping;
    enum status status;
    struct error *err;
};

static void drop_range(struct targets *targets, struct journal_name journal, int64_t first,
                       int64_t last)
{
    if (targets->status == ST_OK && first > 0) {
        targets->dropping.journal = journal;
        targets->dropping.first = first;
        targets->status =
            parallel_for((size_t)(last - first + 1), drop_one, &targets->dropping, targets->err);
    }
}

static void drop_entry(struct targets *targets, struct journal_name journal, const json_t *object,
                       const char *member)
{
    drop_range(targets, journal, doc_number(object, member, 0), doc_number(object, member, 0));
}

static enum status drop_unused(const struct book *book, struct error *err)
{
    const json_t *entries = json_object_get(book->head.record, "entries");
    struct targets targets = {{book->runs, &book->head, {""}, 0}, ST_OK, err};

    for (size_t i = 0; i < json_array_size(entries); i++) {
        struct range range = ranges_at(entries, i);

        drop_range(&targets, run_files_of(book->name), range.first, range.last);
    }
    return targets.status;
}

static enum status drop_of_run(const struct book *book, struct error *err)
{
    const json_t *run = json_object_get(book->head.record, "state");
    json_auto_t *files = NULL;
    /* The run's own list lacks a file that was stored just as its plan ended. */
    struct targets targets = {
        {book->runs, &book->head, {""}, 0}, files_of_run(book, run, &files, err), err};

    drop_entry(&targets, runs_of(book->name), run_own(run), "variables");
    for (size_t i = 0; i < json_array_size(files); i++) {
        drop_entry(&targets, run_files_of(book->name), json_array_get(files, i), "entry");
    }
    if (text_equals(doc_text(book->head.record, "drop", NULL), DROP_ALL)) {
        drop_entry(&targets, runs_of(book->name), run_own(run), "start");
        drop_entry(&targets, run_files_of(book->name), run_own(run), "upload");

        struct range logs = {0};
        if (targets.status == ST_OK) {
            targets.status = logs_extent(book, run, &logs, err);
        }
        drop_range(&targets, run_logs_of(book->name), logs.first, logs.last);
    }
    return targets.status;
}

enum status drop_finish(const struct book *book, struct error *err)
{
    struct note_key key = {"dropped", book->name, 0};
    const char *drop = doc_text(book->head.record, "drop", NULL);
    struct note done;

    if (drop == NULL || (runs_recall(book->runs, key, &done) && done.mark == book->head.number)) {
        return ST_OK;
    }
    enum status status =
        text_equals(drop, DROP_UNUSED) ? drop_unused(book, err) : drop_of_run(book, err);
    if (status != ST_OK) {
        return error_wrap(err, status, "remove what a run of %s has left", book->name->text);
    }
    runs_note(book->runs, key, (struct note){.mark = book->head.number});
    return ST_OK;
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
    return status == ST_OK ? drop_one(&(struct dropping){book->runs, &end, journal, entry}, 0, err)
                           : status;
}
