#include "backend/journal/accept.h"

#include <string.h>

#include "backend/journal/internal.h"
#include "backend/journal/iterator.h"
#include "backend/journal/rewind.h"
#include "backend/journal/rewinds.h"
#include "base/cache.h"
#include "base/parallel.h"
#include "base/text.h"

struct sweep {
    struct journals *journals;
    struct strings names;
    json_t *rows; /* An object for each name, which stays empty unless it is rewound. */
};

static void sweep_release(struct sweep *sweep)
{
    strings_release(&sweep->names);
    json_decref(sweep->rows);
}

/* Takes up the rewinds that are recorded after `known` and after the latest acceptance. */
static enum status note_recorded_losses(struct journals *journals, int64_t known, int64_t newest,
                                        struct error *err)
{
    SCOPED(journal_iterator) records =
        journal_backwards(journals, REWINDS_JOURNAL, newest, known + 1, err);

    records.batch_size = 1;
    for (struct entry *entry; (entry = journal_next(&records)) != NULL &&
                              kind_of(entry->record) != KIND_REWIND_ACCEPT;) {
        struct rewind_record record = rewind_record_decode(entry->record);
        struct sighting lost = rewind_record_sighting(&record);

        if (lost.number > 0) {
            journal_note_loss(journals, record.of_journal, lost);
        }
    }
    return records.status;
}

static bool repeats_previous(const struct strings *sorted, size_t index)
{
    return index > 0 && text_equals(sorted->items[index], sorted->items[index - 1]);
}

static enum status add_all_known(struct sweep *sweep, struct error *err)
{
    cache_add_keys(sweep->journals->shared->heads, &sweep->names);
    cache_add_keys(sweep->journals->shared->losses, &sweep->names);

    enum status status = witness_list(sweep->journals, &sweep->names, err);
    strings_sort(&sweep->names);
    return status;
}

static enum status describe_loss(void *self, size_t index, struct error *err)
{
    struct sweep *sweep = self;
    json_t *row = json_array_get(sweep->rows, index);
    int64_t head = 0;
    int64_t lost_head = 0;
    enum status status =
        repeats_previous(&sweep->names, index)
            ? ST_OK
            : journal_find_loss(sweep->journals, sweep->names.items[index], &head, &lost_head, err);

    if (lost_head > 0) {
        doc_set_text(row, "journal", sweep->names.items[index]);
        doc_set_number(row, "head", head);
        doc_set_number(row, "lost_head", lost_head);
    }
    return status;
}

enum status journals_find_losses(struct journals *journals, json_t **losses, struct error *err)
{
    SCOPED(sweep) sweep = {journals, .rows = json_array()};
    SCOPED(entry) newest = {0};
    enum status status = rewinds_read_head(journals, &newest, err);

    if (status == ST_OK) {
        status = note_recorded_losses(journals, 0, newest.number, err);
    }
    if (status == ST_OK) {
        status = add_all_known(&sweep, err);
    }
    for (size_t i = 0; i < sweep.names.count; i++) {
        json_array_append_new(sweep.rows, json_object());
    }
    if (status == ST_OK) {
        status = parallel_for(sweep.names.count, describe_loss, &sweep, err);
    }
    if (status != ST_OK) {
        return status;
    }
    *losses = json_array();
    for (size_t i = 0; i < sweep.names.count; i++) {
        if (json_object_size(json_array_get(sweep.rows, i)) > 0) {
            json_array_append(*losses, json_array_get(sweep.rows, i));
        }
    }
    return ST_OK;
}

/* Reading the head does whatever is due. Only an outage ends the sweep. */
static enum status visit_head(void *self, size_t index, struct error *err)
{
    struct sweep *sweep = self;
    SCOPED(entry) head = {0};
    enum status status = repeats_previous(&sweep->names, index)
                             ? ST_OK
                             : journal_head(sweep->journals, sweep->names.items[index], &head, err);

    return status == ST_UNAVAILABLE || status == ST_UNSURE ? status : ST_OK;
}

enum status journals_accept(struct journals *journals, json_t *fields, struct error *err)
{
    SCOPED(sweep) sweep = {.journals = journals};
    enum status status = add_all_known(&sweep, err);

    if (status == ST_OK) {
        status = rewinds_record_acceptance(journals, fields, err);
    }
    if (status != ST_OK) {
        return error_wrap(err, status, "record the acceptance");
    }
    status = parallel_for(sweep.names.count, visit_head, &sweep, err);
    return status == ST_OK
               ? ST_OK
               : error_wrap(err, status,
                            "the acceptance is recorded, but run it again to finish it");
}

enum status journals_follow_rewinds(struct journals *journals, struct error *err)
{
    struct sighting *followed = &journals->shared->followed;
    SCOPED(sweep) sweep = {.journals = journals};
    SCOPED(entry) newest = {0};

    witness_end_pause(journals);
    enum status status = rewinds_read_head(journals, &newest, err);
    if (status == ST_OK && !sha256_equals(newest.record_hash, followed->record)) {
        status = note_recorded_losses(
            journals, followed->number < newest.number ? followed->number : 0, newest.number, err);
        cache_add_keys(journals->shared->heads, &sweep.names);
    }
    /* These are checked each time, since their objects may have been put back. */
    cache_add_keys(journals->shared->losses, &sweep.names);
    strings_sort(&sweep.names);
    if (status == ST_OK) {
        status = parallel_for(sweep.names.count, visit_head, &sweep, err);
    }
    if (status == ST_OK) {
        *followed = sighting_of(journals, &newest);
    }
    return status;
}

void journals_add_remembered(struct journals *journals, struct strings *names)
{
    cache_add_keys(journals->shared->heads, names);
    cache_add_keys(journals->shared->losses, names);
    witness_list_cached(journals, names);
}

/* The child of the query's folder that holds `journal`, with its '/', for the caller to free. NULL
 * if the query does not ask for it. */
static char *asked_folder_of(const struct store_query *query, const char *journal)
{
    size_t len = strlen(query->folder);

    if (!span_starts_with(span_of(journal), query->folder) || journal[len] != '/') {
        return NULL;
    }
    const char *child = journal + len + 1;
    char *folder = mem_printf("%.*s/", (int)strcspn(child, "/"), child);
    if ((query->prefix != NULL && !span_starts_with(span_of(folder), query->prefix)) ||
        (query->after != NULL && strcmp(folder, query->after) <= 0)) {
        free(folder);
        return NULL;
    }
    return folder;
}

static bool had_entries(struct journals *journals, const char *journal)
{
    struct witness_slot witness = witness_read(journals, journal, NULL);

    return journal_may_have_moved(journals, journal, &witness, &(struct entry){0});
}

void journals_add_lost_folders(struct journals *journals, const struct store_query *query,
                               struct store_page *page)
{
    SCOPED(strings) known = {0};
    const char *last = page->more ? page->names.items[page->names.count - 1] : NULL;

    journals_add_remembered(journals, &known);
    for (size_t i = 0; i < known.count; i++) {
        SCOPED_FREE char *folder = asked_folder_of(query, known.items[i]);

        if (folder != NULL && (last == NULL || strcmp(folder, last) < 0) &&
            !strings_contain(&page->names, folder) && had_entries(journals, known.items[i])) {
            strings_add(&page->names, span_of(folder));
        }
    }
    strings_sort(&page->names);
}

int64_t journals_count_rewound(struct journals *journals)
{
    SCOPED(strings) names = {0};

    cache_add_keys(journals->shared->losses, &names);
    return (int64_t)names.count;
}
