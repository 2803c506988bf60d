/* Committing the next entry. */
#include <assert.h>

#include "backend/journal/internal.h"

/* After any create but a success, only the key can tell who won: "it exists" may answer our own
 * resend, and a request that timed out may have landed. */
static enum status commit(struct journals *journals, const char *journal, const struct entry *ours,
                          struct span object, struct error *err)
{
    SCOPED_FREE char *key = entry_key(journal, ours->number);
    struct backoff backoff = journals_backoff(journals);
    enum status created = ST_OK;

    do {
        SCOPED(entry) found = {0};
        struct error probe_err;

        created = store_create(journals->store, key, object, err);
        if (created == ST_OK) {
            return ST_OK;
        }
        enum status probed = journal_probe(journals, journal, ours->number, &found, &probe_err);
        if (probed == ST_OK) {
            /* The write id makes each record unique. */
            if (found.record != NULL && sha256_equals(found.record_hash, ours->record_hash)) {
                return ST_OK;
            }
            if (journals_check_whole(journals, &probe_err) == ST_OK) {
                journal_remember_head(journals, journal, &found);
            }
            return error_set(err, ST_EXISTS, "another writer committed %s first", key);
        }
        if (probed != ST_ABSENT) {
            return error_set(err, ST_UNSURE, "confirm commit %s: %s", key, probe_err.message);
        }
    } while (created != ST_FAILED && backoff_pause(&backoff));

    return error_wrap(err, ST_UNSURE, "commit %s", key);
}

enum status journal_append(struct journals *journals, const char *journal, const struct entry *head,
                           json_t *fields, const struct body *body, struct entry *appended,
                           struct error *err)
{
    SCOPED(buf) object = {0};
    SCOPED(entry) ours = {0};

    if (head->number >= ENTRY_NUMBER_MAX) {
        return error_set(err, ST_FAILED, "%s is full. Go on under another name", journal);
    }
    const struct key *key = NULL;
    enum status status = body == NULL ? ST_OK : journals_choose_key(journals, head, &key, err);
    if (status != ST_OK) {
        return status;
    }
    struct clock_reading clock = journals_read_clock(journals);
    json_auto_t *stamped = fields != NULL ? json_copy(fields) : json_object();

    field_put_number_or_zero(stamped, "clock_behind_ms", clock.behind_ms);
    entry_encode(journal, head, clock.wall_ms, stamped, body, key, &object);
    entry_decode(journal, head->number + 1, buf_span(&object), &ours);
    entry_unlock(&ours, journals->shared->keys);
    assert(ours.damage == NULL);

    status = commit(journals, journal, &ours, buf_span(&object), err);
    if (status == ST_OK) {
        journal_remember_head(journals, journal, &ours);
        if (journals->shared->listener != NULL) {
            journals->shared->listener(journals->shared->listener_self, journal, head, &ours);
        }
        entry_move(appended, &ours);
    }
    return status;
}

static void journal_draft_release(struct journal_draft *draft)
{
    json_decref(draft->fields);
}

enum status journal_update(struct journals *journals, const char *journal, journal_decider *decide,
                           void *self, struct entry *appended, struct error *err)
{
    SCOPED(entry) unwanted = {0};
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        SCOPED(entry) head = {0};
        SCOPED(journal_draft) draft = {0};

        status = journal_head(journals, journal, &head, err);
        if (status == ST_OK) {
            status = decide(self, &head, &draft, err);
        }
        if (status == ST_OK && draft.fields != NULL) {
            status = journal_append(journals, journal, &head, draft.fields, draft.body,
                                    appended != NULL ? appended : &unwanted, err);
        }
    }
    return status;
}
