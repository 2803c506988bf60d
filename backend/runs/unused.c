/* Purging the uploads that no run has used, which the purge of no run reaches. */
#include "backend/journal/removal.h"
#include "backend/runs/drop.h"
#include "backend/runs/files.h"
#include "backend/runs/settle.h"
#include "base/parallel.h"

enum {
    /* So that an order fits into a record. */
    UPLOADS_PER_ORDER = 500
};

struct census {
    const struct book *book;
    int64_t files;
    /* For each entry of `run-files`, its configuration if it is an upload to purge; else 0. */
    _Atomic int64_t *unused;
};

static void census_release(struct census *census)
{
    free((void *)census->unused);
}

static enum status note_upload(void *self, size_t index, struct error *err)
{
    struct census *census = self;
    SCOPED(entry) entry = {0};
    enum status status =
        journal_read(census->book->runs->journals, run_files_of(census->book->name).text,
                     (int64_t)index + 1, &entry, err);
    bool is_kept = kind_of(entry.record) == KIND_UPLOAD && entry_purge_note(&entry) == NULL;

    census->unused[index] = is_kept ? doc_number(entry.record, "configuration", 0) : 0;
    return status == ST_DAMAGED ? ST_OK : status;
}

/* Every entry of a run names its upload, so a damaged one is made up for by the others. */
static enum status note_use(void *self, size_t index, struct error *err)
{
    struct census *census = self;
    json_auto_t *record = NULL;
    enum status status = records_read(census->book->runs, runs_of(census->book->name).text,
                                      (int64_t)index + 1, &record, err);
    int64_t upload = doc_number(run_own(json_object_get(record, "state")), "upload", 0);

    if (upload >= 1 && upload <= census->files) {
        census->unused[upload - 1] = 0;
    }
    return status == ST_DAMAGED ? ST_OK : status;
}

static enum status take_census(struct census *census, struct error *err)
{
    const struct book *book = census->book;
    enum status status = files_count(book->runs, book->name, &census->files, err);

    if (status != ST_OK) {
        return status;
    }
    census->unused = mem_resize(NULL, (size_t)census->files + 1, sizeof(*census->unused));
    status = parallel_for((size_t)census->files, note_upload, census, err);
    return status == ST_OK ? parallel_for((size_t)book->head.number, note_use, census, err)
                           : status;
}

/* Adds to `purged`. ST_EXISTS: there may be more, or a run has started meanwhile. */
static enum status purge_some(struct book *book, const struct actor *actor, const char *reason,
                              json_t *purged, struct error *err)
{
    SCOPED(census) census = {.book = book};
    json_auto_t *entries = json_array();
    json_auto_t *found = json_array();
    enum status status = take_census(&census, err);

    for (int64_t i = 0;
         status == ST_OK && i < census.files && json_array_size(found) < UPLOADS_PER_ORDER; i++) {
        if (census.unused[i] != 0) {
            ranges_add(entries, i + 1);
            json_array_append_new(found, json_integer(census.unused[i]));
        }
    }
    if (json_array_size(found) == 0) {
        return status;
    }
    json_t *fields = record_new(KIND_RUN_PURGE, actor, reason);

    doc_set_text(fields, "drop", DROP_UNUSED);
    json_object_set(fields, "entries", entries);
    status = settle_write(book, fields, NULL, NULL, err);
    if (status == ST_OK) {
        json_array_extend(purged, found);
        status = drop_finish(book, err);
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
