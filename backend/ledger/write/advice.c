#include "backend/ledger/write/advice.h"

#include <inttypes.h>

#include "backend/ledger/internal.h"
#include "backend/ledger/lock/holder.h"
#include "backend/ledger/write/tries.h"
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
    {CAUSE_WRONG_STACK,
     "Another stack wrote without a lock, so it may have destroyed this state's "
     "resources. Run a plan in the state's own stack, and do not adopt this write."},
    {CAUSE_STACK_REQUIRED, "The state is protected, and this write named no stack and had no lock. "
                           "It may be the only record of what its run created."},
    {CAUSE_DESTROY_PROTECTED,
     "A destroy that nobody had allowed ran without a lock, so the current "
     "version may list resources that are gone."},
    {CAUSE_APPROVAL_REQUIRED,
     "This change was made outside a run, so nobody approved it. It may be the only record of what "
     "was created. An admin reviews it, and then adopts, merges or dismisses it."},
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
    {CAUSE_NOT_MIRRORED,
     "The old store had this write when it was lost, and its mirror did not. It may be the only "
     "record of what its run created."},
    {CAUSE_KEY_MISSING, "The node lacked the newest version's key, so the write could not be "
                        "judged. Give every node the same key file."},
};

void refusal_review_release(struct refusal_review *review)
{
    entry_release(&review->head);
    standings_release(&review->standings);
}

enum status refusal_review_load(struct refusal_review *review, struct range ids, struct error *err)
{
    struct ledger *ledger = review->ledger;
    SCOPED(version_reader) versions = {ledger, review->name, &review->head, NULL};
    SCOPED(entry) newest = {0};
    SCOPED(lock) lock = {0};
    SCOPED(holder) holder = {0};
    struct error ignored;
    enum status status = journal_head(ledger->journals, events_of(review->name).text, &newest, err);

    if (status == ST_OK) {
        status = journal_head(ledger->journals, versions_of(review->name).text, &review->head, err);
    }
    /* The lock only refines the advice, which is most needed when something is broken. */
    if (ledger->locks != NULL &&
        locks_get(ledger->options.locks, review->name->text, &lock, &ignored) == ST_OK) {
        holder_set(&holder, &lock);
        review->is_locked = holder_is(&holder, HOLDER_CLIENT);
    }
    return status == ST_OK ? standings_load(&versions, ids, newest.number, &review->standings, err)
                           : status;
}

struct advising {
    const struct refusal_review *review;
    struct name_word word;
    struct event event;
    int64_t id;
    json_t *steps;
};

/* Takes over `command`, which may be NULL. */
static json_t *advise(const struct advising *advising, const char *text, char *command)
{
    json_t *step = json_object();

    doc_set_text(step, "text", text);
    doc_set_text(step, "command", command);
    json_array_append_new(advising->steps, step);
    free(command);
    return step;
}

static void advise_action(const struct advising *advising, const char *text, enum kind kind)
{
    const char *action = kind_table[kind].name;
    char *command =
        mem_printf("tfledger %s %s %" PRId64, action, advising->word.text, advising->id);

    doc_set_text(advise(advising, text, command), "action", action);
}

static bool has_other_lineage(const struct advising *advising)
{
    const char *lineage = version_of(&advising->review->head).content.lineage;

    return span_of(lineage).len > 0 && !text_equals(lineage, advising->event.content.lineage);
}

/* A merge needs two sides that it can see into. */
static bool can_be_merged(const struct advising *advising)
{
    const struct entry *head = &advising->review->head;
    struct version current = version_of(head);

    return entry_has_body(head) && !current.importing && !current.content.encrypted &&
           !advising->event.content.encrypted;
}

static void advise_under_former_name(const struct advising *advising)
{
    struct name current;
    struct error ignored;

    if (name_parse(head_renamed_to(&advising->review->head), &current, &ignored) == ST_OK) {
        advise(advising,
               "The state was renamed. To merge this write, give the state its old name back, "
               "merge, and rename it again. Start with:",
               mem_printf("tfledger mv %s %s", name_as_word(&current).text, advising->word.text));
    }
    advise_action(advising, "If nothing in it is needed:", KIND_DISMISS);
}

/* The client's own message recommends the push. */
static void advise_on_echo(const struct advising *advising)
{
    advise(advising,
           "This write only repeats the version that it met, as a first apply does if another "
           "saved first. What it created is then only in its errored.tfstate. Do not push that "
           "file, which would replace the other apply's resources. Merge it as "
           "docs/reference/diff.md#two-first-applies shows.",
           NULL);
    advise_action(advising, "After that, or if the client left no such file:", KIND_DISMISS);
}

static void advise_decisions(const struct advising *advising)
{
    const struct entry *head = &advising->review->head;
    const char *word = advising->word.text;

    advise(advising, "To look at the kept write:",
           head->number > 0
               ? mem_printf("tfledger diff --refusal %" PRId64 " %s", advising->id, word)
               : mem_printf("tfledger show --refusal %" PRId64 " %s", advising->id, word));
    if (advising->review->is_locked) {
        advise(advising, "The state is locked now. Wait for that run; or, if it is dead:",
               mem_printf("tfledger unlock %s", word));
    }
    if (head_renamed_to(head) != NULL) {
        advise_under_former_name(advising);
        return;
    }
    if (has_other_lineage(advising)) {
        advise_action(advising, "If it is another stack's state, or the wrong file:", KIND_DISMISS);
        if (can_be_merged(advising)) {
            advise_action(advising,
                          "If it is this stack's, as after two first applies:", KIND_MERGE);
        }
        advise_action(advising, "Only if it is meant to replace the whole state:", KIND_ADOPT);
        return;
    }
    if (can_be_merged(advising)) {
        advise_action(advising,
                      "To track what its run did, and keep what was saved since:", KIND_MERGE);
    }
    advise_action(advising,
                  entry_has_body(head) ? "To make it current in place of what was saved since:"
                                       : "To make the kept write current:",
                  KIND_ADOPT);
    advise_action(advising, "If it is the wrong file, or nothing in it is needed:", KIND_DISMISS);
}

static void advise_on_decided(const struct advising *advising, struct decision decision)
{
    SCOPED(buf) text = {0};
    bool is_dismissed = text_equals(decision.how, kind_table[KIND_DISMISS].name);

    if (text_equals(decision.how, DECISION_CLEARED)) {
        buf_add_text(&text, "It no longer waits, although no decision is on record. It can still "
                            "be merged or adopted.");
    } else if (is_dismissed) {
        buf_add_text(&text, "Nothing is left to do: this write was dismissed. It can still be "
                            "merged or adopted.");
    } else if (decision.with_refusal != 0) {
        buf_printf(&text,
                   "Nothing is left to do: a later write of the same client, refusal %" PRId64
                   ", went into version %" PRId64 ".",
                   decision.with_refusal, decision.version);
    } else {
        buf_printf(&text, "Nothing is left to do: this write %s version %" PRId64 ".",
                   text_equals(decision.how, kind_table[KIND_MERGE].name) ? "was merged into"
                                                                          : "became",
                   decision.version);
    }
    advise(advising, buf_text(&text), NULL);
}

json_t *refusal_advice(const struct refusal_review *review, const struct entry *event,
                       bool is_purged)
{
    struct advising advising = {review, name_as_word(review->name), event_of(event),
                                event->damage != NULL ? event->number : refusal_id(event),
                                json_array()};
    const struct standing *standing = standings_find(&review->standings, advising.id);
    struct decision decision = decision_decode(standing != NULL ? standing->decision : NULL);

    if (is_purged && decision.version == 0) {
        advise(&advising,
               "The kept write was purged, and cannot be adopted. For who did that and why:",
               mem_printf("tfledger events %s", advising.word.text));
    } else if (decision.how != NULL) {
        advise_on_decided(&advising, decision);
    }
    if (decision.how != NULL) {
        return advising.steps;
    }
    if (is_purged || event->damage != NULL) {
        advise_action(&advising,
                      "If a plan shows that nothing is missing from the state:", KIND_DISMISS);
        return advising.steps;
    }
    bool is_echo = false;
    struct error ignored; /* Advice is most needed when something is broken. */

    try_is_echo(review->ledger, review->name, event, &is_echo, &ignored);
    if (is_echo) {
        advise_on_echo(&advising);
        return advising.steps;
    }
    for (size_t i = 0; i < COUNT_OF(explanations); i++) {
        if (text_equals(advising.event.error, cause_name(explanations[i].cause))) {
            advise(&advising, explanations[i].text, NULL);
        }
    }
    advise_decisions(&advising);
    return advising.steps;
}
