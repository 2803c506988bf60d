#include "backend/ledger/write/identity.h"

#include <inttypes.h>

#include "backend/ledger/internal.h"
#include "backend/ledger/lock/client_session.h"
#include "backend/ledger/read.h"
#include "backend/ledger/records/event.h"
#include "backend/ledger/write/refusal.h"
#include "base/text.h"

/* One that says nothing against the write is followed by the same bytes again. */
static bool is_final_refusal(const struct entry *event)
{
    static const enum cause faults[] = {CAUSE_UNAVAILABLE, CAUSE_IMPORTING, CAUSE_DAMAGED,
                                        CAUSE_KEY_MISSING};

    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (text_equals(doc_text(event->record, "error", NULL), cause_name(faults[i]))) {
            return false;
        }
    }
    return refusal_id(event) != 0 && doc_flag(event->record, "by_identity");
}

static bool bars_locked_write(const struct entry *event, const struct write_facts *facts,
                              struct error *why)
{
    if (event->damage != NULL &&
        event->number > doc_number(facts->holder->notes, "events_before", INT64_MAX)) {
        error_format(why, CAUSE_AFTER_REFUSAL, "%s, and may have been a refusal under this lock",
                     event->damage);
        return true;
    }
    if (!is_final_refusal(event) ||
        !text_equals(version_decode(event->record).lock.id, facts->lock_id)) {
        return false;
    }
    error_format(why, CAUSE_AFTER_REFUSAL,
                 "an earlier write under this lock was refused (%s, refusal %" PRId64
                 "), so every later one is",
                 doc_text(event->record, "error", ""), refusal_id(event));
    return true;
}

/* Whether the refused client's next serial would pass, though it has not read the head. */
static bool may_follow_refusal(const struct entry *event, const struct write_facts *facts)
{
    const json_t *head = facts->head->record;

    if (doc_number(event->record, "head", -1) == facts->head->number) {
        return true;
    }
    return doc_number(head, "from_refusal", 0) != refusal_id(event) &&
           text_equals(doc_text(event->record, "lineage", NULL), facts->content->summary.lineage) &&
           doc_number(event->record, "serial", 0) >= doc_number(head, "serial", 0);
}

/* Once somebody else has written, only a serial that follows the head's shows that it was read. */
static bool may_follow_lost_lock(const json_t *lost, const struct write_facts *facts)
{
    const json_t *head = facts->head->record;

    return doc_number(lost, "base", -1) == facts->head->number ||
           text_equals(version_decode(head).lock.id, doc_text(lost, "id", NULL)) ||
           facts->content->summary.serial > doc_number(head, "serial", 0) + 1;
}

static bool bars_unlocked_write(const struct entry *event, const struct actor *actor,
                                const struct write_facts *facts, struct error *why)
{
    const json_t *lost = json_object_get(event->record, "holder");
    /* Without a client session, only the serial can tell a later client from the one concerned. */
    bool is_certain = actor->client_session != NULL;

    if (is_final_refusal(event) && client_session_made(actor, event->record) &&
        (is_certain || may_follow_refusal(event, facts))) {
        error_format(why, CAUSE_AFTER_REFUSAL,
                     "this write has no lock, and may come from the client whose write was refused "
                     "before (%s, refusal %" PRId64 ")",
                     doc_text(event->record, "error", ""), refusal_id(event));
        return true;
    }
    if (doc_flag(lost, "by_identity") && client_session_made(actor, lost) &&
        (is_certain || may_follow_lost_lock(lost, facts))) {
        error_format(why, CAUSE_LOCK_LOST,
                     "this write has no lock, and %s took the lock of %s away at %s",
                     doc_text(event->record, "actor", "somebody"), actor->name,
                     doc_text(event->record, "time", ""));
        return true;
    }
    return false;
}

/* No event tells of a lock that was forgotten, or of a write that never arrived. So where a client
 * session has no lock of its own, the head at its start takes the place of the base. */
static bool may_have_missed_head(const struct actor *actor, const struct write_facts *facts)
{
    return actor->client_session != NULL &&
           !(facts->lock_id != NULL && client_session_made(actor, facts->holder->notes)) &&
           facts->head->number != client_session_head(actor->client_session) &&
           !client_session_made(actor, facts->head->record);
}

enum verdict identity_judge(struct ledger *ledger, const struct name *name,
                            const struct actor *actor, const struct write_facts *facts,
                            struct error *why)
{
    struct journal_name events = events_of(name);
    SCOPED(entry) newest = {0};
    struct error fault;

    if (actor->expired && facts->lock_id == NULL) {
        error_format(why, CAUSE_LOCK_LOST, "the credential of %s has expired, and holds no lock",
                     actor->name);
        return VERDICT_REFUSE;
    }
    enum status status = journal_head(ledger->journals, events.text, &newest, &fault);
    int64_t recent = newest.number > LEDGER_PAGE_ROWS ? newest.number - LEDGER_PAGE_ROWS : 0;
    int64_t floor = doc_number(facts->holder->notes, "events_before", recent);

    for (int64_t top = newest.number; status == ST_OK && top > floor; top -= LEDGER_PAGE_ROWS) {
        SCOPED(entry_page) page = {0};
        size_t count = top - floor < LEDGER_PAGE_ROWS ? (size_t)(top - floor) : LEDGER_PAGE_ROWS;

        status = journal_read_many(ledger->journals, events.text, top - (int64_t)count + 1, count,
                                   page.rows, &fault);
        for (; status == ST_OK && count > 0; count--) {
            const struct entry *event = &page.rows[count - 1];

            if (facts->lock_id != NULL ? bars_locked_write(event, facts, why)
                                       : bars_unlocked_write(event, actor, facts, why)) {
                return VERDICT_REFUSE;
            }
        }
    }
    if (status != ST_OK) {
        error_format(why, error_cause(status, &fault), "this write cannot be judged: %s",
                     fault.message);
        return VERDICT_REFUSE;
    }
    if (may_have_missed_head(actor, facts)) {
        error_format(why, CAUSE_SUPERSEDED,
                     "this client holds no lock and started at version %" PRId64
                     ", and %s has written version %" PRId64 " since",
                     client_session_head(actor->client_session),
                     doc_text(facts->head->record, "actor", "somebody"), facts->head->number);
        return VERDICT_REFUSE;
    }
    return VERDICT_ACCEPT;
}
