#include "backend/journal/rekey.h"

#include "base/parallel.h"
#include "base/text.h"

enum {
    BATCH_ENTRIES = 64,
    /* Larger bodies are taken one at a time, to bound memory. */
    OVERLAPPED_MAX_BYTES = 8 * 1024 * 1024
};

struct run {
    struct journals *journals;
    const struct key_id *target;
    const struct rekey_watcher *watcher;
    struct rekey_tally *tally;
};

struct job {
    const struct key_id *target;
    bool rewritten;
    char *problem;
};

struct batch {
    const struct run *run;
    const char *journal;
    struct entry entries[BATCH_ENTRIES];
    struct job jobs[BATCH_ENTRIES];
};

static void batch_release(struct batch *batch)
{
    for (size_t i = 0; i < BATCH_ENTRIES; i++) {
        entry_release(&batch->entries[i]);
        free(batch->jobs[i].problem);
    }
}

static bool is_done(const struct entry *entry, const struct key_id *target)
{
    return entry->damage == NULL && (!entry_has_body(entry) || entry_purge_note(entry) != NULL ||
                                     (entry->secrets.state == SEAL_OPEN &&
                                      text_equals(entry->secrets.key_id.text, target->text)));
}

static enum status decide(void *self, const struct entry *entry, struct buf *object,
                          struct replacement *replacement, struct error *err)
{
    struct job *job = self;

    if (is_done(entry, job->target)) {
        job->rewritten = job->rewritten && entry_purge_note(entry) == NULL;
        return ST_OK;
    }
    enum status status = entry_open_body(entry, object, &replacement->body, err);
    replacement->wanted = replacement->body != NULL;
    job->rewritten = replacement->wanted;
    return status;
}

static enum status rekey_entry(struct batch *batch, size_t index, struct error *err)
{
    const struct entry *entry = &batch->entries[index];
    struct job *job = &batch->jobs[index];

    job->target = batch->run->target;
    if (is_done(entry, job->target)) {
        return ST_OK;
    }
    enum status status =
        journal_replace(batch->run->journals, batch->journal, entry->number, decide, job, err);
    job->rewritten = job->rewritten && status == ST_OK;
    if (status == ST_DAMAGED || status == ST_REFUSED) {
        job->problem = mem_strdup(err->message);
        return ST_OK;
    }
    return status;
}

static bool is_large(const struct entry *entry)
{
    return doc_number(entry->record, "size", 0) > OVERLAPPED_MAX_BYTES;
}

static enum status rekey_if_small(void *self, size_t index, struct error *err)
{
    struct batch *batch = self;

    return is_large(&batch->entries[index]) ? ST_OK : rekey_entry(batch, index, err);
}

static enum status rekey_batch(const struct run *run, const char *journal, int64_t first,
                               size_t count, struct error *err)
{
    SCOPED(batch) batch = {.run = run, .journal = journal};
    enum status status =
        journal_read_many(run->journals, journal, first, count, batch.entries, err);

    if (status == ST_OK) {
        status = parallel_for(count, rekey_if_small, &batch, err);
    }
    for (size_t i = 0; i < count; i++) {
        if (status == ST_OK && is_large(&batch.entries[i])) {
            status = rekey_entry(&batch, i, err);
        }
        run->tally->entries += status == ST_OK;
        run->tally->rewritten += batch.jobs[i].rewritten;
        if (batch.jobs[i].problem != NULL) {
            run->tally->failed++;
            run->watcher->on_problem(run->watcher->self, batch.jobs[i].problem);
        }
        run->watcher->on_progress(run->watcher->self, run->tally);
    }
    return status;
}

static enum status rekey_journal(const struct run *run, const char *journal, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(run->journals, journal, &head, err);

    for (int64_t done = 0; status == ST_OK && done < head.number; done += BATCH_ENTRIES) {
        int64_t left = head.number - done;

        status = rekey_batch(run, journal, done + 1,
                             left < BATCH_ENTRIES ? (size_t)left : BATCH_ENTRIES, err);
    }
    return status;
}

typedef enum status folder_visitor(const struct run *run, const char *folder, struct error *err);

static enum status each_folder_in(const struct run *run, const char *parent, folder_visitor *visit,
                                  struct error *err)
{
    SCOPED(buf) after = {0};
    enum status status = ST_OK;

    for (bool more = true; more && status == ST_OK;) {
        SCOPED(store_page) page = {0};
        struct store_query query = {parent, NULL, after.data, STORE_PAGE_MAX};

        status = journals_list(run->journals, &query, &page, err);
        for (size_t i = 0; status == ST_OK && i < page.names.count; i++) {
            struct span name = span_of(page.names.items[i]);

            if (name.len > 1 && name.data[name.len - 1] == '/') {
                SCOPED_FREE char *folder =
                    mem_printf("%s/%.*s", parent, (int)name.len - 1, name.data);

                status = visit(run, folder, err);
            }
            buf_truncate(&after, 0);
            buf_add(&after, name);
        }
        more = page.more;
    }
    return status;
}

static enum status rekey_journals_in(const struct run *run, const char *folder, struct error *err)
{
    return each_folder_in(run, folder, rekey_journal, err);
}

enum status rekey_store(struct journals *journals, const struct key_id *target,
                        const struct rekey_watcher *watcher, struct rekey_tally *tally,
                        struct error *err)
{
    struct run run = {journals, target, watcher, tally};
    enum status status = each_folder_in(&run, "states", rekey_journals_in, err);

    if (status == ST_OK) {
        status = rekey_journals_in(&run, "system", err);
    }
    /* A store that vanished midway lists as empty, which must not pass for done. */
    return status == ST_OK ? journals_check_marker(journals, err) : status;
}
