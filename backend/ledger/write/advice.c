#include "backend/ledger/write/advice.h"

#include <inttypes.h>

#include "backend/ledger/internal.h"
#include "backend/ledger/lock/locking.h"
#include "backend/ledger/read.h"
#include "backend/ledger/records/event.h"
#include "base/text.h"

static const struct {
    enum cause cause;
    const char *text;
} explanations[] = {
    {CAUSE_LINEAGE_MISMATCH,
     "A lineage is a stack's identity. If the address or the pushed file was a mistake, correct "
     "it: the current state is untouched."},
    {CAUSE_STALE_SERIAL,
     "Either an old file was pushed, or two runs overlapped without a lock. If it was a run, the "
     "kept write may be the only record of what that run created."},
    {CAUSE_LOCKED, "Somebody else held the lock. If this write came from an apply, it may be the "
                   "only record of what that apply created."},
    {CAUSE_LOCK_LOST, "The run lost its lock before it saved, so the kept write may be the only "
                      "record of what it created."},
    {CAUSE_SUPERSEDED, "Two runs started from the same version, and the other saved first. Each "
                       "may have resources that the other lacks."},
    {CAUSE_AFTER_REFUSAL,
     "A refused client raises its serial and tries again, so this write may lack what the current "
     "state has. It may also be the only record of what its run created."},
    {CAUSE_LOCK_REQUIRED,
     "Set lock_address and unlock_address, as `tfledger backend` does, and do not "
     "pass -lock=false."},
    {CAUSE_UNAVAILABLE, "The lock service or the store failed, so the write could not be judged. "
                        "It may be the only record of what the run created."},
    {CAUSE_IMPORTING, "The state was half-imported, so the write could not be judged. Let the "
                      "import finish first: adopting ends it where it stands."},
    {CAUSE_DAMAGED, "The newest version could not be read, so the write could not be judged. "
                    "`tfledger verify` names what is damaged."},
    {CAUSE_REWOUND,
     "The store went back in time. The kept write is a lost version that a node still held, or one "
     "that was made from it. It may be the only record of what was created since the backup."},
    {CAUSE_KEY_MISSING, "The node lacked the newest version's key, so the write could not be "
                        "judged. Give every node the same key file."},
};

/* Takes over `command`, which may be NULL. */
static void advise(json_t *advice, const char *text, char *command)
{
    json_t *step = json_object();

    doc_set_text(step, "text", text);
    doc_set_text(step, "command", command);
    json_array_append_new(advice, step);
    free(command);
}

/* The version since the refusal that took its content in, or 0. A client's own retry can;
 * a restore takes only a part. */
static int64_t find_resolution(const struct entry_page *versions, const struct entry *event,
                               const struct body *kept)
{
    for (size_t i = 0; i < versions->count; i++) {
        const struct entry *version = &versions->rows[i];

        if (version->number > event_of(event).head &&
            ((kind_of(version->record) == KIND_ADOPT &&
              version_of(version).from_refusal == refusal_id(event)) ||
             (kept != NULL && entry_matches(version, kept)))) {
            return version->number;
        }
    }
    return 0;
}

static void advise_adoption(const struct name *name, const struct entry *event, int64_t head,
                            const struct holder *holder, json_t *advice)
{
    struct name_word word = name_as_word(name);
    int64_t id = refusal_id(event);

    for (size_t i = 0; i < COUNT_OF(explanations); i++) {
        if (text_equals(event_of(event).error, cause_name(explanations[i].cause))) {
            advise(advice, explanations[i].text, NULL);
        }
    }
    advise(advice, "To look at the kept write:",
           mem_printf("tfledger show --refusal %" PRId64 " %s", id, word.text));
    if (head > event_of(event).head) {
        advise(advice,
               "The state has changed since, and adopting replaces those changes. See them:",
               mem_printf("tfledger history %s", word.text));
        advise(advice,
               "To keep them, take single resources with `tfledger restore`. See what differs:",
               mem_printf("tfledger diff --refusal %" PRId64 " %s", id, word.text));
    }
    if (holder_is(holder, HOLDER_CLIENT)) {
        advise(advice, "The state is locked now. Wait for that run; or, if it is dead:",
               mem_printf("tfledger unlock %s", word.text));
    }
    advise(advice,
           head > 0 ? "To make the kept write current (a rollback undoes this):"
                    : "To make the kept write current:",
           mem_printf("tfledger adopt %s %" PRId64, word.text, id));
}

enum status ledger_advice(struct ledger *ledger, const struct name *name, const struct entry *event,
                          json_t **advice, struct error *err)
{
    SCOPED(entry_page) versions = {0};
    SCOPED(entry) refusal = {0};
    SCOPED_BODY *kept = NULL;
    SCOPED(lock) lock = {0};
    SCOPED(holder) holder = {0};
    struct error ignored;
    enum status status = ledger_page(ledger, name, LEDGER_VERSIONS, 0, &versions, err);

    if (status != ST_OK && status != ST_REFUSED) {
        return status;
    }
    /* These two only refine the advice, which is most needed when something is broken. */
    ledger_refusal(ledger, name, refusal_id(event), &refusal, &kept, &ignored);
    if (ledger->locks != NULL &&
        locks_get(ledger->options.locks, name->text, &lock, &ignored) == ST_OK) {
        holder_set(&holder, &lock);
    }

    *advice = json_array();
    int64_t resolution = find_resolution(&versions, event, kept);
    if (resolution == 0 && entry_purge_note(&refusal) != NULL) {
        advise(*advice,
               "The kept write was purged, and cannot be adopted. For who did that and why:",
               mem_printf("tfledger events %s", name_as_word(name).text));
    } else if (resolution == 0) {
        advise_adoption(name, event, versions.rows[0].number, &holder, *advice);
    } else {
        SCOPED_FREE char *text =
            mem_printf("Nothing is left to do: this write became version %" PRId64 ".", resolution);

        advise(*advice, text, NULL);
    }
    return ST_OK;
}
