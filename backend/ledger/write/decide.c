#include "backend/ledger/write/decide.h"

#include <inttypes.h>

#include "backend/journal/iterator.h"
#include "backend/journal/ranges.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/read.h"
#include "backend/ledger/write/tries.h"
#include "backend/ledger/write/waiting.h"

void deciding_release(struct deciding *deciding)
{
    json_decref(deciding->decides);
    json_decref(deciding->decided);
}

/* Gives the ranges of `id` and of its earlier tries among those that wait. */
static enum status find_tries(struct ledger *ledger, const struct name *name, const json_t *waiting,
                              int64_t id, json_t **tries, struct error *err)
{
    struct journal_name journal = events_of(name);
    SCOPED(entry) later = {0};
    enum status status = journal_read(ledger->journals, journal.text, id, &later, err);

    *tries = ranges_with(NULL, id);
    for (size_t i = json_array_size(waiting); status == ST_OK && i > 0; i--) {
        struct range range = ranges_at(waiting, i - 1);
        SCOPED(journal_iterator) events =
            journal_backwards(ledger->journals, journal.text, range.last < id ? range.last : id - 1,
                              range.first, err);

        for (struct entry *entry; (entry = journal_next(&events)) != NULL;) {
            if (try_surely_follows(ledger, name, entry, &later)) {
                json_auto_t *fewer = *tries;

                *tries = ranges_with(fewer, entry->number);
                entry_move(&later, entry);
            }
        }
        status = events.status;
    }
    return status;
}

void decide_in_version(struct ledger *ledger, const struct name *name, const struct entry *head,
                       struct version *version, struct deciding *deciding)
{
    SCOPED(entry) newest = {0};
    json_auto_t *set = NULL;
    struct error ignored;

    if (!version_decides_refusal(version)) {
        return;
    }
    if (journal_head(ledger->journals, events_of(name).text, &newest, &ignored) == ST_OK) {
        waiting_load(ledger, name, &newest, head, &set, &ignored);
    }
    find_tries(ledger, name, waiting_set_decode(set).waiting, version->from_refusal,
               &deciding->decides, &ignored);
    version->decides = deciding->decides;
    version->carried = (struct decided_set){
        .after = head->number, .decided = deciding->decides, .decided_in = head->number + 1};

    /* Adding what was decided since the newest event's set keeps that set usable. */
    struct waiting_set stored = event_of(&newest).carried;
    if (set != NULL && stored.json != NULL && stored.after == 0 &&
        stored.checked_to <= head->number) {
        waiting_remove(set, deciding->decides);
        deciding->decided = ranges_without(stored.waiting, waiting_set_decode(set).waiting);
        version->carried.after = stored.checked_to;
        version->carried.decided = deciding->decided;
    }
}

struct dismissing {
    struct ledger *ledger;
    const struct dismissal *dismissal;
    json_t *decides;
};

static enum status check_dismissal(const struct dismissal *dismissal, const struct entry *head,
                                   const json_t *waiting, struct error *err)
{
    const struct name *name = dismissal->name;

    if (!ranges_contain(waiting, dismissal->id)) {
        return error_refuse(err, CAUSE_NOT_WAITING,
                            "refusal %" PRId64 " of %s is decided already, so nothing was changed. "
                            "See how with: tfledger refusals %s",
                            dismissal->id, name->text, name_as_word(name).text);
    }
    if (dismissal->expect >= 0 && dismissal->expect != head->number) {
        return error_refuse(err, CAUSE_HEAD_MOVED,
                            "the current version of %s is not version %" PRId64 ", so nothing was "
                            "changed. Look again at what only the refusal tracks",
                            name->text, dismissal->expect);
    }
    return ST_OK;
}

static enum status draft_dismissal(void *self, const struct entry *newest,
                                   struct journal_draft *draft, struct error *err)
{
    struct dismissing *dismissing = self;
    struct ledger *ledger = dismissing->ledger;
    const struct dismissal *dismissal = dismissing->dismissal;
    struct event event = event_start(KIND_DISMISS, &dismissal->actor, dismissal->reason);
    SCOPED(entry) head = {0};
    json_auto_t *set = NULL;
    enum status status =
        journal_head(ledger->journals, versions_of(dismissal->name).text, &head, err);

    if (status == ST_OK) {
        status = waiting_load(ledger, dismissal->name, newest, &head, &set, err);
    }
    const json_t *waiting = waiting_set_decode(set).waiting;
    if (status == ST_OK) {
        status = check_dismissal(dismissal, &head, waiting, err);
    }
    if (status == ST_OK) {
        json_decref(dismissing->decides);
        status =
            find_tries(ledger, dismissal->name, waiting, dismissal->id, &dismissing->decides, err);
    }
    if (status != ST_OK || dismissal->dry_run) {
        return status;
    }
    waiting_remove(set, dismissing->decides);
    event.refusal = dismissal->id;
    event.head = head.number;
    event.decides = dismissing->decides;
    event.carried = waiting_to_carry(set, newest->number + 1);
    draft->fields = event_encode(&event);
    return ST_OK;
}

enum status ledger_dismiss(struct ledger *ledger, const struct dismissal *dismissal,
                           json_t **decides, struct error *err)
{
    struct dismissing dismissing = {ledger, dismissal, NULL};
    SCOPED(entry) refusal = {0};
    enum status status =
        ledger_refusal(ledger, dismissal->name, dismissal->id, &refusal, NULL, err);

    if (status == ST_OK) {
        status = journal_update(ledger->journals, events_of(dismissal->name).text, draft_dismissal,
                                &dismissing, NULL, err);
    }
    *decides = dismissing.decides;
    return status;
}
