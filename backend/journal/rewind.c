#include "backend/journal/rewind.h"

#include <inttypes.h>
#include <string.h>

#include "backend/journal/head.h"
#include "backend/journal/internal.h"
#include "backend/journal/iterator.h"
#include "backend/journal/label.h"
#include "backend/journal/rewinds.h"
#include "base/cache.h"
#include "base/text.h"

enum {
    /* How far back the entry that ended a journal's credentials is looked for. */
    LOOKBACK_ENTRIES = 1000,
    /* A node that is behind makes no listing if the witness was raised within this time. */
    WITNESS_RECENT_MS = 2000,
};

/* Ending every session costs people no more than a new sign-in, and an admin needs one to use the
 * page. So that loss is accepted without waiting for anybody. */
#define SELF_ACCEPTING_JOURNAL "system/sessions"

/* What the cache of losses holds for a journal. */
struct known_loss {
    struct sighting lost;
    bool recorded;
    bool listener_told;
};

struct head_check {
    struct head_search search;
    struct witness_slot witness;
    struct known_loss known;
    struct sighting witnessed;

    struct sighting lost; /* The highest that is, and first those that no acceptance covers. */
    int64_t last_seen_ms; /* Of any that is lost. */
    bool remembered_is_lost;
    bool is_accepted;
};

static void head_check_release(struct head_check *check)
{
    head_search_release(&check->search);
}

void journals_use_loss_listener(struct journals *journals, journal_loss_listener *listener,
                                void *self)
{
    journals->shared->loss_listener = listener;
    journals->shared->loss_listener_self = self;
}

bool journal_holds_credentials(const char *journal)
{
    return text_equals(journal, "system/tokens") || text_equals(journal, "system/logins") ||
           text_equals(journal, SELF_ACCEPTING_JOURNAL);
}

static struct known_loss recall_loss(struct journals *journals, const char *journal)
{
    SCOPED(buf) value = {0};
    struct known_loss known = {0};

    if (cache_get(journals->shared->losses, journal, &value)) {
        memcpy(&known, value.data, sizeof(known));
    }
    return known;
}

static void remember_loss(struct journals *journals, const char *journal, struct known_loss known)
{
    cache_put(journals->shared->losses, journal,
              (struct span){(const char *)&known, sizeof(known)});
}

bool journal_may_have_moved(struct journals *journals, const char *journal,
                            const struct witness_slot *witness, const struct entry *head)
{
    struct sighting sightings[] = {head_last_sighting(journals, journal),
                                   recall_loss(journals, journal).lost,
                                   witness_sighting(journals, witness)};

    for (size_t i = 0; i < COUNT_OF(sightings); i++) {
        if (sightings[i].lost || sightings[i].number > head->number ||
            (sightings[i].number == head->number &&
             !sha256_equals(sightings[i].record, head->record_hash))) {
            return true;
        }
    }
    return false;
}

bool journal_confirm_head(struct journals *journals, const char *journal, struct entry *head)
{
    struct witness_slot witness = witness_read(journals, journal, NULL);
    SCOPED(entry) stored = {0};
    struct error ignored;

    if (journal_may_have_moved(journals, journal, &witness, head) ||
        (head->number > 0 &&
         journal_probe(journals, journal, head->number, &stored, &ignored) != ST_OK) ||
        stored.damage != NULL || !sha256_equals(stored.record_hash, head->record_hash)) {
        return false;
    }
    entry_move(head, &stored);
    return true;
}

static enum status note_lost(struct head_check *check, struct sighting lost, struct error *err)
{
    struct journals *journals = check->search.journals;
    SCOPED(entry) newest = {0};
    enum status status =
        check->lost.number == 0 ? rewinds_read_head(journals, &newest, err) : ST_OK;
    bool is_accepted = lost.seen_ms < journals->shared->accepted_ms;

    if (check->lost.number == 0 ||
        (is_accepted == check->is_accepted ? lost.number > check->lost.number : !is_accepted)) {
        check->lost = lost;
        check->lost.lost = true;
        check->is_accepted = is_accepted;
    }
    check->last_seen_ms = lost.seen_ms > check->last_seen_ms ? lost.seen_ms : check->last_seen_ms;
    return status;
}

/* An older witness may have missed entries, as after a failover. If the store has also lost the
 * first of those, only a listing shows the others. */
static bool is_recent(const struct journals *journals, struct sighting witnessed)
{
    int64_t now_ms = clock_wall_ms(journals->clock);

    return witnessed.seen_ms > now_ms - WITNESS_RECENT_MS &&
           witnessed.seen_ms < now_ms + WITNESS_RECENT_MS;
}

/* Finds the head, and holds it against all that is known. Changes nothing in the store. */
static enum status check_head(struct head_check *check, const struct witness_slot *witness,
                              struct error *err)
{
    struct head_search *search = &check->search;

    check->witness = witness_read(search->journals, search->journal, witness);
    check->witnessed = witness_sighting(search->journals, &check->witness);
    search->likely = check->witnessed.number;
    search->likely_is_recent = is_recent(search->journals, check->witnessed);

    enum status status = head_find(search, err);
    check->known = recall_loss(search->journals, search->journal);

    const struct sighting sightings[] = {search->sighting, check->known.lost, check->witnessed};
    for (size_t i = 0; status == ST_OK && i < COUNT_OF(sightings); i++) {
        bool is_lost = false;

        status = head_check_sighting(search, sightings[i], &is_lost, err);
        if (status == ST_OK && is_lost) {
            check->remembered_is_lost |= i == 0;
            status = note_lost(check, sightings[i], err);
        }
    }
    return status;
}

static enum status tell_listener(const struct head_check *check, struct error *err)
{
    const struct head_search *search = &check->search;
    const struct journals_shared *shared = search->journals->shared;
    struct journal_loss loss = {search->journal, check->lost.number, &search->head,
                                check->remembered_is_lost ? &search->remembered : NULL,
                                check->is_accepted};

    return shared->loss_listener == NULL || check->known.listener_told
               ? ST_OK
               : shared->loss_listener(shared->loss_listener_self, &loss, err);
}

/* Makes the loss known to the other nodes. What fails is tried again when the loss is next met. */
static void report_loss(struct head_check *check)
{
    struct head_search *search = &check->search;
    struct known_loss *known = &check->known;
    struct error ignored;

    if (!sha256_equals(known->lost.record, check->lost.record)) {
        *known = (struct known_loss){
            .recorded = check->witnessed.lost &&
                        sha256_equals(check->witnessed.record, check->lost.record)};
    }
    known->lost = check->lost;
    remember_loss(search->journals, search->journal, *known);
    if (check->witness.answered &&
        !(check->witnessed.lost && check->witnessed.seen_ms >= check->lost.seen_ms)) {
        witness_replace(search->journals, &check->witness, check->lost);
    }
    known->recorded =
        known->recorded || rewinds_record_loss(search->journals, search->journal, check->lost,
                                               search->head.number, &ignored) == ST_OK;
    known->listener_told = tell_listener(check, &ignored) == ST_OK;
    remember_loss(search->journals, search->journal, *known);
}

/* Whether another node has ended the credentials for this loss already. */
static enum status find_end_of_credentials(const struct head_check *check, bool *found,
                                           struct error *err)
{
    int64_t newest = check->search.head.number;
    SCOPED(journal_iterator) entries =
        journal_backwards(check->search.journals, check->search.journal, newest,
                          newest > LOOKBACK_ENTRIES ? newest - LOOKBACK_ENTRIES : 1, err);

    entries.batch_size = 1;
    for (struct entry *entry; (entry = journal_next(&entries)) != NULL;) {
        struct rewind_record record = rewind_record_decode(entry->record);

        if (record.kind == KIND_REWIND_ACCEPT) {
            *found = record.accepted_ms > check->last_seen_ms;
            journals_note_time(check->search.journals, record.accepted_ms);
            break;
        }
    }
    return entries.status;
}

/* ST_EXISTS: another writer was first. */
static enum status end_credentials(struct head_check *check, struct error *err)
{
    struct head_search *search = &check->search;
    SCOPED(entry) appended = {0};
    bool found = false;
    enum status status = find_end_of_credentials(check, &found, err);

    if (status == ST_OK && !found && !check->is_accepted) {
        status = rewinds_record_loss(search->journals, search->journal, check->lost,
                                     search->head.number, err);
    }
    if (status != ST_OK || found) {
        return status;
    }
    journals_note_time(search->journals, check->last_seen_ms + 1);
    json_auto_t *fields = rewind_record_encode(
        &(struct rewind_record){.kind = KIND_REWIND_ACCEPT,
                                .accepted_ms = journals_time_ms(search->journals),
                                .head = NUMBER_NONE,
                                .lost_head = check->lost.number});
    status = journal_commit(search->journals, search->journal, &search->head,
                            &(struct journal_draft){.fields = fields}, &appended, err);
    if (status == ST_OK) {
        entry_move(&search->head, &appended);
    }
    return status;
}

/* What has to be done before the loss may be forgotten. */
static enum status finish_acceptance(struct head_check *check, struct error *err)
{
    check->search.journals->shared->epoch++;

    enum status status =
        journal_holds_credentials(check->search.journal) ? end_credentials(check, err) : ST_OK;
    if (status != ST_OK) {
        return status;
    }
    check->is_accepted = true;
    status = tell_listener(check, err);
    /* A listener that can never succeed must not block the journal for ever. */
    return status == ST_UNAVAILABLE || status == ST_UNSURE ? ST_UNAVAILABLE : ST_OK;
}

/* Has the readers of the feed look at a head that is damaged. Once is enough, and they would
 * otherwise keep telling each other. */
static void announce_damage(const struct head_check *check)
{
    const struct head_search *search = &check->search;
    struct cache *announced = search->journals->shared->damaged_heads;
    struct witness_slot slot = journal_witness_slot(search->journals, search->journal);
    SCOPED(buf) mark = {0};

    if (search->head.damage == NULL) {
        cache_remove(announced, search->journal);
    } else if (!cache_get(announced, search->journal, &mark)) {
        SCOPED_FREE char *note = witness_note_new(&slot, NOTE_REPLACED, search->head.number);

        witness_call(search->journals, &slot, NULL, note);
        if (slot.noted) {
            cache_put(announced, search->journal, SPAN(""));
        }
    }
}

/* Makes the store's head the one that this node and the witness remember. */
static void adopt_head(struct head_check *check)
{
    struct head_search *search = &check->search;
    struct journals *journals = search->journals;
    bool was_lost = check->lost.number > 0 || check->known.lost.number > 0;
    struct sighting sighting =
        search->head.record == NULL ? (struct sighting){0} : sighting_of(journals, &search->head);

    if (was_lost) {
        journals->shared->epoch++;
        cache_remove(journals->shared->heads, search->journal);
        cache_remove(journals->shared->losses, search->journal);
    }
    journal_remember_head(journals, search->journal, &search->head);
    if (!check->witness.answered) {
        return;
    }
    announce_damage(check);
    /* An acceptance must not cover what is lost after it, so older sightings are renewed. */
    if (was_lost || check->witnessed.lost ||
        (sighting.number > 0 && check->witnessed.seen_ms < journals->shared->accepted_ms)) {
        witness_replace(journals, &check->witness, sighting);
    }
    witness_raise(journals, &check->witness, &search->head);
}

static enum status refuse_rewound(const struct head_check *check, struct error *err)
{
    error_format(err, CAUSE_REWOUND,
                 "the store has gone back in time: it had %s, and now %s %" PRId64
                 ". Put the lost objects back; "
                 "or, to go on from the store as it is, have an admin run: tfledger store accept",
                 entry_label(check->search.journal, check->lost.number).text,
                 check->search.head.number < check->lost.number
                     ? "ends at"
                     : "has another in its place, and ends at",
                 check->search.head.number);
    return ST_FAILED;
}

static enum status act_on_check(struct head_check *check, struct error *err)
{
    struct head_search *search = &check->search;
    bool is_lost = check->lost.number > 0;

    if (is_lost && !check->is_accepted && !text_equals(search->journal, SELF_ACCEPTING_JOURNAL)) {
        report_loss(check);
        return search->journals->takes_rewound ? ST_OK : refuse_rewound(check, err);
    }
    enum status status = is_lost ? finish_acceptance(check, err) : ST_OK;
    if (status == ST_OK) {
        adopt_head(check);
    }
    return status;
}

enum status journal_head_witnessed(struct journals *journals, const char *journal,
                                   const struct witness_slot *witness, struct entry *head,
                                   struct error *err)
{
    enum status status = ST_EXISTS;

    for (; status == ST_EXISTS; witness = NULL) {
        SCOPED(head_check) check = {.search = {.journals = journals, .journal = journal}};

        status = check_head(&check, witness, err);
        if (status == ST_OK) {
            status = act_on_check(&check, err);
        }
        if (status == ST_OK) {
            entry_move(head, &check.search.head);
        }
    }
    return status;
}

enum status journal_head(struct journals *journals, const char *journal, struct entry *head,
                         struct error *err)
{
    return journal_head_witnessed(journals, journal, NULL, head, err);
}

struct sighting journal_expected_head(struct journals *journals, const char *journal)
{
    SCOPED(head_check) check = {.search = {.journals = journals, .journal = journal}};
    struct error ignored;
    enum status status = check_head(&check, NULL, &ignored);

    if (status == ST_OK && check.lost.number > 0) {
        return check.is_accepted ? (struct sighting){0} : check.lost;
    }
    return check.search.sighting;
}

enum status journal_find_loss(struct journals *journals, const char *journal, int64_t *head,
                              int64_t *lost_head, struct error *err)
{
    SCOPED(head_check) check = {.search = {.journals = journals, .journal = journal}};
    enum status status = check_head(&check, NULL, err);

    *head = check.search.head.number;
    *lost_head = check.is_accepted ? 0 : check.lost.number;
    return status;
}

void journal_note_loss(struct journals *journals, const char *journal, struct sighting lost)
{
    journals_note_time(journals, lost.seen_ms);
    /* A node that records a loss of sessions also ends them, and no acceptance follows. */
    if (recall_loss(journals, journal).lost.number == 0 &&
        !text_equals(journal, SELF_ACCEPTING_JOURNAL)) {
        remember_loss(journals, journal, (struct known_loss){lost, .recorded = true});
    }
}
