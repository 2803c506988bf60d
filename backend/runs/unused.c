/* Purging the uploads that no run has used, which the purge of no run reaches. */
#include <string.h>

#include "backend/journal/iterator.h"
#include "backend/journal/order.h"
#include "backend/runs/drop.h"

enum {
    /* So that an order fits into a record. */
    UPLOADS_PER_ORDER = 500
};

/* Sets `used[N]` for each entry N of `run-files` that is a run's upload. Every entry of a run names
 * its upload, so a damaged one is made up for by the others. */
static enum status mark_used(const struct run_journal *journal, bool *used, int64_t files,
                             struct error *err)
{
    SCOPED(journal_iterator) steps = journal_forwards(
        journal->runs->journals, runs_of(journal->name).text, 1, journal->head.number, err);

    for (const struct entry *step; (step = journal_next(&steps)) != NULL;) {
        int64_t upload = run_record_decode(step->record).state.own.upload;

        if (upload >= 1 && upload <= files) {
            used[upload] = true;
        }
    }
    return steps.status;
}

/* Adds as many unused uploads as one order takes: their entries, and their configurations.
 * `latest` becomes the latest of their stamps. */
static enum status find_unused(const struct run_journal *journal, json_t *entries,
                               json_t *configurations, struct buf *latest, struct error *err)
{
    int64_t count = 0;
    enum status status = records_count(journal->runs, run_files_of(journal->name), &count, err);
    SCOPED_FREE bool *used = mem_alloc((size_t)count + 1);
    SCOPED(journal_iterator) files =
        journal_forwards(journal->runs->journals, run_files_of(journal->name).text, 1, count, err);

    if (status != ST_OK || (status = mark_used(journal, used, count, err)) != ST_OK) {
        return status;
    }
    for (const struct entry *file; json_array_size(configurations) < UPLOADS_PER_ORDER &&
                                   (file = journal_next(&files)) != NULL;) {
        if (kind_of(file->record) == KIND_UPLOAD && entry_purge_note(file) == NULL &&
            !used[file->number]) {
            ranges_add(entries, file->number);
            json_array_append(configurations, json_object_get(file->record, "configuration"));
            if (strcmp(order_stamp(file), buf_text(latest)) > 0) {
                buf_release(latest);
                buf_add_text(latest, order_stamp(file));
            }
        }
    }
    return files.status;
}

struct purging {
    struct run_record record;
    json_t *purged; /* The configurations so far. */
};

/* ST_EXISTS: there may be more, or a run has started meanwhile. */
static enum status purge_some_uploads(struct run_journal *journal, struct run *none, void *self,
                                      struct error *err)
{
    struct purging *purging = self;
    json_auto_t *entries = json_array();
    json_auto_t *found = json_array();
    SCOPED(buf) latest = {0};
    enum status status = find_unused(journal, entries, found, &latest, err);

    (void)none;
    if (status != ST_OK || json_array_size(found) == 0) {
        return status;
    }
    purging->record.entries = entries;
    purging->record.covers_until = buf_text(&latest);
    status = drop_record(journal, purging->record, NULL, err);
    if (status == ST_OK) {
        json_array_extend(purging->purged, found);
    }
    return status == ST_OK && json_array_size(found) == UPLOADS_PER_ORDER ? ST_EXISTS : status;
}

enum status runs_purge_unused(struct runs *runs, const struct name *name, const struct actor *actor,
                              const char *reason, json_t *configurations, struct error *err)
{
    SCOPED(run_journal) journal = {.runs = runs, .name = name};
    struct purging purging = {run_record_start(KIND_RUN_PURGE, actor, reason), configurations};

    purging.record.drop = DROP_UNUSED;
    return run_journal_update(&journal, NULL, purge_some_uploads, &purging, err);
}
