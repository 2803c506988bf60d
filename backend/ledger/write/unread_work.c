#include "backend/ledger/write/unread_work.h"

#include <inttypes.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/lock/client_session.h"
#include "backend/ledger/records/event.h"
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
    for (size_t i = 0; suspicion->lost_lock && i < suspicion->count; i++) {
        struct event event = event_of(&suspicion->events[i]);

        if (event.error == NULL) {
            return error_refuse(err, CAUSE_LOCK_LOST,
                                "this write has no lock: %s took the lock of %s away",
                                authorship_label(event.by).text, actor->name);
        }
    }
    if (facts->head->number != began_at && !client_session_made(actor, head.actor, head.visit)) {
        return error_refuse(err, CAUSE_SUPERSEDED,
                            "this client holds no lock and started at version %" PRId64
                            ", and %s has written version %" PRId64 " since",
                            began_at, authorship_label(head).text, facts->head->number);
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
                     "is then only in its errored.tfstate. Do not push that file",
                     authorship_label(head.by).text, facts->head->number);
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

/* After a fault the client sends the same bytes again, and they may have become current then. */
static enum status find_resend(struct ledger *ledger, const struct name *name,
                               const struct entry *fault, int64_t base, int64_t head, bool *found,
                               struct error *err)
{
    struct content_facts refused = event_of(fault).content;
    SCOPED(journal_iterator) later =
        journal_forwards(ledger->journals, versions_of(name).text, base + 1, head, err);
    SCOPED_BODY *body = NULL;
    const struct entry *version = NULL;

    later.batch_size = 1;
    do {
        version = journal_next(&later);
    } while (version != NULL && version_of(version).content.serial < refused.serial);
    if (version == NULL || version_of(version).content.size != refused.size) {
        return later.status;
    }
    enum status status = read_body(ledger, events_of(name), refusal_id(fault), false, &body, err);
    *found = body != NULL && entry_matches(version, body);
    return status;
}

/* One of the versions that a write may have been made from, and the event that shows it. */
struct base {
    int64_t version;
    int64_t event;
};

/* Clients that share an actor may each have read another version, so there can be several. */
struct bases {
    struct base *items; /* By their events, newest first. */
    size_t count;
    const struct entry *refusal; /* The newest refused write that counts, or a blank entry. */
};

static void bases_release(struct bases *bases)
{
    free(bases->items);
}

static void bases_add(struct bases *bases, struct base base)
{
    if (bases->count == 0 || bases->items[bases->count - 1].version != base.version) {
        bases->items = mem_grow(bases->items, bases->count, sizeof(*bases->items));
        bases->count++;
    }
    bases->items[bases->count - 1] = base;
}

/* A write that met a fault counts only if it never became current, and its client has gone on: the
 * next serial is that of this write, or of a refused one that counts. */
static enum status find_bases(struct ledger *ledger, const struct name *name,
                              const struct write_facts *facts, const struct suspicion *suspicion,
                              struct bases *bases, struct error *err)
{
    json_auto_t *previous_serials =
        json_pack("[I]", (json_int_t)facts->content->summary.serial - 1);
    int64_t head = facts->head->number;
    enum status status = ST_OK;

    bases->refusal = &suspicion->last_refusal;
    for (size_t i = 0; status == ST_OK && i < suspicion->count; i++) {
        const struct entry *event = &suspicion->events[i];
        int64_t serial = event_of(event).content.serial;
        bool is_fault = suspicion_is_fault(event);
        bool was_resent = false;
        int64_t base = 0;

        if (is_fault && !doc_has_number(previous_serials, serial)) {
            continue;
        }
        status = suspicion_find_base(ledger, name, event, head, &base, err);
        if (status == ST_OK && is_fault) {
            status = find_resend(ledger, name, event, base, head, &was_resent, err);
        }
        if (was_resent) {
            continue;
        }
        json_array_append_new(previous_serials, json_integer(serial - 1));
        if (is_fault && event->number > bases->refusal->number) {
            bases->refusal = event;
        }
        if (base != head) {
            bases_add(bases, (struct base){base, event->number});
        }
    }
    return status;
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

static enum status check_base(struct ledger *ledger, const struct name *name,
                              const struct write_facts *facts, struct base base,
                              const struct entry *refusal, struct error *err)
{
    const char *actor = facts->writer->actor.name;
    size_t undone = 0;
    enum status status = count_undone(ledger, name, facts, base.version, refusal, &undone, err);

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
            actor, base.event);
    }
    if (status != ST_OK || undone == 0) {
        return status;
    }
    return error_refuse(err, CAUSE_SUPERSEDED,
                        "this write has no lock of its own, and would undo what was done to %zu "
                        "resource%s after version %" PRId64
                        ", which %s may never have read: it lost a "
                        "lock or had a write refused within the last day (event %" PRId64 ")",
                        undone, undone == 1 ? "" : "s", base.version, actor, base.event);
}

static enum status check_content(struct ledger *ledger, const struct name *name,
                                 const struct write_facts *facts, const struct suspicion *suspicion,
                                 struct error *err)
{
    SCOPED(bases) bases = {0};
    enum status status = find_bases(ledger, name, facts, suspicion, &bases, err);

    for (size_t i = bases.count; status == ST_OK && i > 0; i--) {
        status = check_base(ledger, name, facts, bases.items[i - 1], bases.refusal, err);
    }
    return status;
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
