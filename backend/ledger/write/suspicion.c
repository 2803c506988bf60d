#include "backend/ledger/write/suspicion.h"

#include <sys/param.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/lock/client_session.h"
#include "backend/ledger/records/event.h"
#include "backend/ledger/recover/import.h"
#include "base/text.h"

void suspicion_release(struct suspicion *suspicion)
{
    for (size_t i = 0; i < suspicion->count; i++) {
        entry_release(&suspicion->events[i]);
    }
    free(suspicion->events);
    entry_release(&suspicion->last_refusal);
}

bool suspicion_is_fault(const struct entry *event)
{
    const char *error = event_of(event).error;

    return error != NULL && cause_http_status(cause_named(error)) >= 500;
}

bool suspicion_covers(const struct ledger *ledger, const struct entry *entry)
{
    int64_t time_ms = 0;

    return import_arrival(entry, &time_ms) &&
           clock_wall_ms(ledger->options.clock) - time_ms < SUSPICION_MS;
}

static void keep_copy(const char *journal, const struct entry *event, struct entry *copy)
{
    entry_decode(journal, event->number, buf_span(&event->header), copy);
}

/* Whether `later` looks like the next try of the client that was refused in `earlier`. */
static bool is_next_try(const struct entry *earlier, const struct entry *later)
{
    struct event a = event_of(earlier);
    struct event b = event_of(later);

    return a.error != NULL && b.error != NULL && !suspicion_is_fault(earlier) &&
           !suspicion_is_fault(later) && a.head == b.head &&
           (a.content.serial == b.content.serial || a.content.serial == b.content.serial - 1);
}

static void add_event(const char *journal, const struct entry *event, struct suspicion *suspicion)
{
    if (suspicion->count == 0 || !is_next_try(event, &suspicion->events[suspicion->count - 1])) {
        suspicion->events =
            mem_grow(suspicion->events, suspicion->count, sizeof(*suspicion->events));
        suspicion->events[suspicion->count++] = (struct entry){0};
    }
    keep_copy(journal, event, &suspicion->events[suspicion->count - 1]);
}

/* Events come newest first. */
static void note_event(const char *journal, const struct entry *entry, const struct writer *writer,
                       struct suspicion *suspicion)
{
    struct event event = event_of(entry);

    if ((event.kind == KIND_FORCE_UNLOCK || event.kind == KIND_TAKEOVER) &&
        text_equals(event.holder.kind, HOLDER_CLIENT) &&
        client_session_made(&writer->actor, event.holder.actor, event.holder.visit)) {
        suspicion->lost_lock |=
            writer->lock.id == NULL || text_equals(writer->lock.id, event.holder.id);
        add_event(journal, entry, suspicion);
    }
    if (event.error == NULL ||
        !client_session_made(&writer->actor, event.by.actor, event.by.visit)) {
        return;
    }
    /* No serial gets another lineage accepted, and a session is one client whatever it sends. */
    if (cause_named(event.error) == CAUSE_LINEAGE_MISMATCH &&
        writer->actor.client_session == NULL) {
        return;
    }
    if (suspicion->last_refusal.number == 0 && !suspicion_is_fault(entry)) {
        keep_copy(journal, entry, &suspicion->last_refusal);
    }
    add_event(journal, entry, suspicion);
}

enum status suspicion_load(struct ledger *ledger, const struct name *name,
                           const struct writer *writer, struct suspicion *suspicion,
                           struct error *err)
{
    struct journal_name journal = events_of(name);
    SCOPED(entry) newest = {0};
    enum status status = journal_head(ledger->journals, journal.text, &newest, err);

    if (status != ST_OK) {
        return status;
    }
    SCOPED(journal_iterator) events =
        journal_backwards(ledger->journals, journal.text, newest.number - 1, 1, err);
    int damaged = 0;

    events.batch_size = 1;
    for (const struct entry *event = &newest; event != NULL; event = journal_next(&events)) {
        if (event->damage != NULL ? ++damaged > DAMAGED_RUN_MAX
                                  : !suspicion_covers(ledger, event)) {
            break;
        }
        note_event(journal.text, event, writer, suspicion);
    }
    return events.status;
}

static enum status find_last_of_lock(struct ledger *ledger, const struct name *name,
                                     struct lock_view lock, int64_t head, int64_t *base,
                                     struct error *err)
{
    *base = MIN(MAX(lock.base, 0), head);

    SCOPED(journal_iterator) later =
        journal_forwards(ledger->journals, versions_of(name).text, *base + 1, head, err);
    const struct entry *entry = NULL;

    later.batch_size = 1;
    while ((entry = journal_next(&later)) != NULL &&
           text_equals(version_of(entry).lock.id, lock.id)) {
        *base = entry->number;
    }
    return later.status;
}

enum status suspicion_find_base(struct ledger *ledger, const struct name *name,
                                const struct entry *event, int64_t head, int64_t *base,
                                struct error *err)
{
    struct event cause = event_of(event);

    if (cause.error == NULL) {
        return find_last_of_lock(ledger, name, cause.holder, head, base, err);
    }
    /* A write that could not be judged has no head on record. */
    int64_t top = cause.head > 0 ? MIN(cause.head, head) : head;
    SCOPED(journal_iterator) earlier =
        journal_backwards(ledger->journals, versions_of(name).text, top, 1, err);

    *base = 0;
    earlier.batch_size = 1;
    for (const struct entry *entry; *base == 0 && (entry = journal_next(&earlier)) != NULL;) {
        if (entry_has_body(entry) && version_of(entry).content.serial < cause.content.serial) {
            *base = entry->number;
        }
    }
    return earlier.status;
}
