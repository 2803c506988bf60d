#include "backend/ledger/write/unread_work.h"

#include <inttypes.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/lock/client_session.h"
#include "backend/ledger/write/refusal.h"
#include "backend/tfstate/undone.h"
#include "base/text.h"

/* A client session is known exactly, and so is the head at which it began. */
static enum status check_session(const struct write_facts *facts, const struct suspicion *suspicion,
                                 struct error *err)
{
    const struct actor *actor = &facts->writer->actor;
    struct authorship head = version_of(facts->head).by;
    int64_t began_at = client_session_head(actor->client_session);

    if (suspicion->last_refusal.number != 0) {
        return error_refuse(err, CAUSE_AFTER_REFUSAL,
                            "this client holds no lock, and its earlier write was refused (%s, "
                            "refusal %" PRId64 ")",
                            event_of(&suspicion->last_refusal).error,
                            refusal_id(&suspicion->last_refusal));
    }
    if (suspicion->lost_lock) {
        return error_refuse(err, CAUSE_LOCK_LOST,
                            "this write has no lock: %s took the lock of %s away",
                            authorship_name(event_of(&suspicion->first).by), actor->name);
    }
    if (facts->head->number != began_at && !client_session_made(actor, head.actor, head.visit)) {
        return error_refuse(err, CAUSE_SUPERSEDED,
                            "this client holds no lock and started at version %" PRId64
                            ", and %s has written version %" PRId64 " since",
                            began_at, authorship_name(head), facts->head->number);
    }
    return ST_OK;
}

/* When a first apply comes to save and finds a state there, it sends that state back in place of
 * its own, and writes its own to errored.tfstate only if it is refused. Such an apply began before
 * the state did, so this concerns only a state that is less than a day old. */
static enum status check_repeat(struct ledger *ledger, const struct name *name,
                                const struct write_facts *facts, struct error *err)
{
    const struct actor *actor = &facts->writer->actor;
    struct version head = version_of(facts->head);

    if (head.kind != KIND_WRITE || rules_lock_id(facts) != NULL ||
        (head.lock.id == NULL && text_equals(head.by.actor, actor->name) &&
         text_equals(head.by.address, actor->address))) {
        return ST_OK;
    }
    SCOPED(journal_iterator) versions =
        journal_backwards(ledger->journals, versions_of(name).text, facts->head->number, 1, err);
    const struct entry *entry = NULL;

    while ((entry = journal_next(&versions)) != NULL && version_of(entry).kind != KIND_DELETE) {
        if (version_of(entry).kind != KIND_WRITE || !suspicion_covers(ledger, entry)) {
            return ST_OK;
        }
    }
    return versions.status != ST_OK
               ? versions.status
               : error_refuse(
                     err, CAUSE_SUPERSEDED,
                     "this write has no lock, and only repeats what %s wrote as version %" PRId64
                     ". A first apply does that if another saved first. What it created "
                     "is then only in its errored.tfstate",
                     authorship_name(head.by), facts->head->number);
}

/* After a fault the client sends the same bytes again. If they never became current, its next write
 * has the serial after theirs. */
static bool follows_fault(const struct write_facts *facts, const struct entry *fault)
{
    struct content_facts refused = event_of(fault).content;
    struct version head = version_of(facts->head);

    return fault->number != 0 && facts->content->summary.serial == refused.serial + 1 &&
           !(text_equals(head.by.actor, facts->writer->actor.name) &&
             head.content.serial == refused.serial && head.content.size == refused.size);
}

/* Leaves `body` NULL for number 0 and for a delete. The same if it was purged or is damaged, unless
 * it is `needed`. */
static enum status read_body(struct ledger *ledger, struct journal_name journal, int64_t number,
                             bool needed, struct body **body, struct error *err)
{
    SCOPED(entry) entry = {0};
    enum status status =
        number == 0 ? ST_OK
                    : journal_read_whole(ledger->journals, journal.text, number, &entry, body, err);

    return !needed && (status == ST_DAMAGED || entry_purge_note(&entry) != NULL) ? ST_OK : status;
}

static enum status count_undone(struct ledger *ledger, const struct name *name,
                                const struct write_facts *facts, int64_t base_number,
                                const struct entry *refusal, size_t *count, struct error *err)
{
    SCOPED_BODY *head = NULL;
    SCOPED_BODY *base = NULL;
    SCOPED_BODY *refused = NULL;
    enum status status =
        read_body(ledger, versions_of(name), facts->head->number, true, &head, err);

    if (status == ST_OK) {
        status = read_body(ledger, versions_of(name), base_number, false, &base, err);
    }
    if (status == ST_OK) {
        status = read_body(ledger, events_of(name), refusal_id(refusal), false, &refused, err);
    }
    return status == ST_OK
               ? undone_count((struct undone_states){base, head, refused, facts->content->body},
                              count, err)
               : status;
}

static enum status check_content(struct ledger *ledger, const struct name *name,
                                 const struct write_facts *facts, const struct suspicion *suspicion,
                                 struct error *err)
{
    bool after_fault = follows_fault(facts, &suspicion->last_fault);
    const struct entry *refusal = after_fault ? &suspicion->last_fault : &suspicion->last_refusal;
    const struct entry *first = suspicion->first.number != 0 ? &suspicion->first : refusal;
    const char *actor = facts->writer->actor.name;
    int64_t base = 0;
    size_t undone = 0;

    if (first->number == 0) {
        return ST_OK;
    }
    enum status status = suspicion_find_base(ledger, name, first, facts->head->number, &base, err);
    if (status == ST_OK && base != facts->head->number) {
        status = count_undone(ledger, name, facts, base, refusal, &undone, err);
    }
    if (status == ST_REFUSED && err->cause == CAUSE_OPAQUE) {
        /* Under a shared lock that would refuse every script, so there the serial has to do. */
        if (rules_lock_id(facts) != NULL &&
            (refusal->number == 0 ||
             facts->content->summary.serial != event_of(refusal).content.serial + 1)) {
            return ST_OK;
        }
        return error_refuse(
            err, CAUSE_SUPERSEDED,
            "%s lost a lock or had a write refused within the last day (event %" PRId64
            "), and the server cannot see into this state to tell whether this "
            "write undoes later work. Use a lock",
            actor, first->number);
    }
    if (status != ST_OK || undone == 0) {
        return status;
    }
    return error_refuse(err, CAUSE_SUPERSEDED,
                        "this write has no lock of its own, and would undo what was done to %zu "
                        "resource%s after version %" PRId64
                        ", which %s may never have read: it lost a "
                        "lock or had a write refused within the last day (event %" PRId64 ")",
                        undone, undone == 1 ? "" : "s", base, actor, first->number);
}

enum verdict unread_work_judge(struct ledger *ledger, const struct name *name,
                               const struct write_facts *facts, enum verdict verdict,
                               struct error *why)
{
    SCOPED(suspicion) suspicion = {0};
    struct error err;
    enum status status = ST_OK;

    if (facts->writer->actor.client_session != NULL) {
        status = suspicion_load(ledger, name, facts->writer, &suspicion, &err);
        status = status == ST_OK ? check_session(facts, &suspicion, &err) : status;
    } else if (verdict == VERDICT_REPEAT) {
        status = check_repeat(ledger, name, facts, &err);
    } else if (verdict == VERDICT_ACCEPT) {
        status = suspicion_load(ledger, name, facts->writer, &suspicion, &err);
        status = status == ST_OK ? check_content(ledger, name, facts, &suspicion, &err) : status;
    }
    if (status == ST_OK) {
        return verdict;
    }
    error_format(why, error_cause(status, &err), "%s%s",
                 status == ST_REFUSED ? "" : "this write cannot be judged: ", err.message);
    return VERDICT_REFUSE;
}
