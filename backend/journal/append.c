/* Committing the next entry. */
#include "backend/journal/encryption.h"
#include "backend/journal/feed.h"
#include "backend/journal/internal.h"
#include "backend/journal/label.h"
#include "backend/journal/order.h"
#include "backend/journal/rekey_entry.h"
#include "base/budget.h"
#include "base/text.h"

/* ST_CHANGED: the store has gone on to another key than that of `ours`, and this node has it. */
static enum status check_key_is_current(struct journals *journals, const struct entry *ours,
                                        struct error *err)
{
    SCOPED(key) key = {0};
    enum status status = journals_choose_key(journals, ours, &key, err);

    return status != ST_OK || text_equals(key.id.text, ours->mac.key_id.text)
               ? status
               : error_set(err, ST_CHANGED, "the store has gone on to key %s", key.id.text);
}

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
            return error_set(err, ST_EXISTS, "another writer stored %s first",
                             entry_label(journal, ours->number).text);
        }
        if (probed != ST_ABSENT) {
            return error_set(err, ST_UNSURE, "confirm that %s was stored: %s",
                             entry_label(journal, ours->number).text, probe_err.message);
        }
    } while (created != ST_FAILED && backoff_pause(&backoff) &&
             check_key_is_current(journals, ours, err) == ST_OK);

    return error_wrap(err, ST_UNSURE, "store %s", entry_label(journal, ours->number).text);
}

/* `rekey` waits only so long for the writes that have begun. One that took longer may have landed
 * under the old key behind it, so its writer brings it under the new one. */
static enum status rekey_if_late(struct journals *journals, const char *journal,
                                 const struct entry *ours, int64_t start_ms, struct error *err)
{
    enum status status = clock_steady_ms(journals->clock) - start_ms < ENCRYPTION_DRAIN_MIN_MS
                             ? ST_OK
                             : check_key_is_current(journals, ours, err);

    /* `promote` waits no longer either, and may have copied the store without this write. */
    if (status == ST_REFUSED && err->cause == CAUSE_NOT_PRIMARY) {
        return error_wrap(err, ST_UNSURE, "%s was stored too late",
                          entry_label(journal, ours->number).text);
    }
    if (status == ST_CHANGED) {
        struct rekey_job job = {keys_current(journals->shared->keys), .number = ours->number};

        status = rekey_entry(journals, journal, &job, err);
    }
    return status == ST_OK ? ST_OK
                           : error_wrap(err, ST_UNSURE,
                                        "%s was stored, but perhaps not under the store's "
                                        "current key. Keep every key, and run `tfledger rekey`",
                                        entry_label(journal, ours->number).text);
}

/* Whatever is committed must read back. */
static enum status decode_own(struct journals *journals, const char *journal, int64_t number,
                              struct span object, struct entry *ours, struct error *err)
{
    if (entry_header_is_cut(span_slice(object, 0, ENTRY_NEW_HEADER_MAX_BYTES))) {
        return error_refuse(err, CAUSE_TOO_LARGE,
                            "the record of this change to %s would be over 1 MiB, so nothing was "
                            "stored. Make it smaller: send less text, or fewer items",
                            journal_label(journal).text);
    }
    entry_decode(journal, number, object, ours);
    entry_authenticate(ours, journals->shared->keys);
    if (ours->damage != NULL) {
        return error_refuse(err, CAUSE_MALFORMED,
                            "the record of this change to %s could not be read back, so nothing "
                            "was stored. Send no NUL character, and no JSON that is nested deeply",
                            journal_label(journal).text);
    }
    return ST_OK;
}

/* See journal_append. A run's records, say, have no use for it, and are spared its bytes. */
static void carry_forward(const char *journal, const struct entry *head, json_t *fields)
{
    const json_t *carried = field_get_json(head->record, "carried");

    if (!journal_is_of_state(journal) || field_get_json(fields, "carried") != NULL ||
        entry_fields_decode(fields).copy_of != NULL) {
        return;
    }
    json_auto_t *fresh = json_object();
    field_put_number_or_zero(fresh, "after", head->number);
    field_put_json(fields, "carried", carried != NULL ? carried : fresh);
}

enum status journal_commit_noted(struct journals *journals, const char *journal,
                                 const struct entry *head, const struct journal_draft *draft,
                                 struct entry *appended, struct error *err)
{
    SCOPED(buf) object = {0};
    SCOPED(entry) ours = {0};
    SCOPED(key) key = {0};
    int64_t start_ms = clock_steady_ms(journals->clock);

    if (head->number >= ENTRY_NUMBER_MAX) {
        return error_set(err, ST_FAILED,
                         "%s have reached the highest number. Go on under another name",
                         journal_label(journal).text);
    }
    enum status status = journals_choose_key(journals, head, &key, err);
    /* The object is a copy of the body, for which every reservation has room. */
    if (status == ST_OK && draft->body != NULL) {
        status = budget_reserve(0, err);
    }
    if (status == ST_OK) {
        struct clock_reading clock = journals_read_clock(journals);
        json_auto_t *stamped = draft->fields != NULL ? json_copy(draft->fields) : json_object();
        struct journal_draft whole = *draft;

        field_put_number_or_zero(stamped, "clock_behind_ms", clock.behind_ms);
        carry_forward(journal, head, stamped);
        /* Lost orders may yet be put back below this entry. */
        if (journal_is_of_state(journal) && journal_has_topic(journal, "events") &&
            !journal_is_known_rewound(journals, journal)) {
            order_stamp_event(head, stamped);
        }
        whole.fields = stamped;
        entry_encode(journal, head, clock.wall_ms, &whole, key_or_null(&key), &object);
        status = decode_own(journals, journal, head->number + 1, buf_span(&object), &ours, err);
    }
    if (status == ST_OK) {
        status = commit(journals, journal, &ours, buf_span(&object), err);
    }
    if (status != ST_OK) {
        return status;
    }
    journal_remember_head(journals, journal, &ours);
    if (journals->shared->listener != NULL) {
        journals->shared->listener(journals->shared->listener_self, journal, head, &ours);
    }
    status = rekey_if_late(journals, journal, &ours, start_ms, err);
    if (status == ST_OK) {
        entry_move(appended, &ours);
    }
    return status;
}

enum status journal_commit(struct journals *journals, const char *journal, const struct entry *head,
                           const struct journal_draft *draft, struct entry *appended,
                           struct error *err)
{
    struct witness_slot begun =
        feed_begin_change(journals, journal, FEED_APPENDED, head->number + 1);
    enum status status = journal_commit_noted(journals, journal, head, draft, appended, err);

    feed_end_change(journals, &begun, status);
    return status;
}
