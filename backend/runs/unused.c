/* Purging the uploads that no run has used, which the purge of no run reaches. */
#include "backend/journal/iterator.h"
#include "backend/journal/order.h"
#include "backend/runs/drop.h"
#include "backend/runs/files.h"

enum {
    /* So that an order fits into a record. */
    UPLOADS_PER_ORDER = 500
};

/* Sets `used[N]` for each entry N of `run-files` that is a run's upload. Every entry of a run names
 * its upload, so a damaged one is made up for by the others. */
static enum status mark_used(const struct book *book, bool *used, int64_t files, struct error *err)
{
    SCOPED(journal_iterator) steps =
        journal_forwards(book->runs->journals, runs_of(book->name).text, 1, book->head.number, err);

    for (const struct entry *step; (step = journal_next(&steps)) != NULL;) {
        int64_t upload = doc_number(run_own(json_object_get(step->record, "state")), "upload", 0);

        if (upload >= 1 && upload <= files) {
            used[upload] = true;
        }
    }
    return steps.status;
}

/* Adds as many unused uploads as one order takes: their entries, and their configurations. */
static enum status find_unused(const struct book *book, json_t *entries, json_t *configurations,
                               struct error *err)
{
    int64_t count = 0;
    enum status status = files_count(book->runs, book->name, &count, err);
    SCOPED_FREE bool *used = mem_alloc((size_t)count + 1);
    SCOPED(journal_iterator) files =
        journal_forwards(book->runs->journals, run_files_of(book->name).text, 1, count, err);

    if (status != ST_OK || (status = mark_used(book, used, count, err)) != ST_OK) {
        return status;
    }
    for (const struct entry *file; json_array_size(configurations) < UPLOADS_PER_ORDER &&
                                   (file = journal_next(&files)) != NULL;) {
        if (kind_of(file->record) == KIND_UPLOAD && entry_purge_note(file) == NULL &&
            !used[file->number]) {
            ranges_add(entries, file->number);
            json_array_append(configurations, json_object_get(file->record, "configuration"));
        }
    }
    return files.status;
}

/* Adds to `purged`. ST_EXISTS: there may be more, or a run has started meanwhile. */
static enum status purge_some(struct book *book, const struct actor *actor, const char *reason,
                              json_t *purged, struct error *err)
{
    json_auto_t *entries = json_array();
    json_auto_t *found = json_array();
    enum status status = find_unused(book, entries, found, err);

    if (status != ST_OK || json_array_size(found) == 0) {
        return status;
    }
    json_t *fields = record_new(KIND_RUN_PURGE, actor, reason);

    doc_set_text(fields, "drop", DROP_UNUSED);
    json_object_set(fields, "entries", entries);
    status = drop_record(book, fields, NULL, err);
    if (status == ST_OK) {
        json_array_extend(purged, found);
    }
    return status == ST_OK && json_array_size(found) == UPLOADS_PER_ORDER ? ST_EXISTS : status;
}

enum status runs_purge_unused(struct runs *runs, const struct name *name, const struct actor *actor,
                              const char *reason, json_t **configurations, struct error *err)
{
    json_auto_t *purged = json_array();
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        SCOPED(book) book = {0};

        status = book_read(&book, runs, name, err);
        if (status == ST_OK) {
            status = purge_some(&book, actor, reason, purged, err);
        }
    }
    if (status == ST_OK) {
        *configurations = json_incref(purged);
    }
    return status;
}
