#include "backend/ledger/recover/merge_base.h"

#include <sys/param.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/records/event.h"
#include "backend/ledger/write/suspicion.h"
#include "backend/ledger/write/tries.h"
#include "base/text.h"

enum {
    /* How far from a refusal the other events of its client are looked for. */
    NEARBY_EVENTS = 1000,
    /* How far below the version that fits its serial a client's own save is looked for. */
    NEARBY_VERSIONS = 100,
};

struct search {
    struct ledger *ledger;
    const struct name *name;
    struct entry first;     /* The client's first refused write. */
    struct entry lock_loss; /* The event that ended that write's lock, if there is one. */
    bool follows_echo;      /* The client is a first apply that found another's state. */
};

static void search_release(struct search *search)
{
    entry_release(&search->first);
    entry_release(&search->lock_loss);
}

static enum status find_first_try(struct search *search, const struct entry *refusal,
                                  struct error *err)
{
    struct journal_name journal = events_of(search->name);
    SCOPED(journal_iterator) events =
        journal_backwards(search->ledger->journals, journal.text, refusal->number - 1,
                          MAX(refusal->number - NEARBY_EVENTS, 1), err);

    entry_decode(journal.text, refusal->number, buf_span(&refusal->header), &search->first);
    for (struct entry *entry; (entry = journal_next(&events)) != NULL;) {
        struct event event = event_of(entry);
        bool is_earlier_try = try_may_follow(entry, &search->first);

        if (!search->follows_echo &&
            (is_earlier_try || try_may_be_file_of(entry, &search->first))) {
            enum status status =
                try_is_echo(search->ledger, search->name, entry, &search->follows_echo, err);

            if (status != ST_OK) {
                return status;
            }
        }
        if (is_earlier_try) {
            entry_move(&search->first, entry);
        } else if ((event.kind == KIND_FORCE_UNLOCK || event.kind == KIND_TAKEOVER) &&
                   text_equals(event.holder.id, event_of(&search->first).lock.id)) {
            entry_move(&search->lock_loss, entry);
            break;
        }
    }
    return events.status;
}

static enum status find_last_try(const struct search *search, const struct entry *refusal,
                                 int64_t *id, struct error *err)
{
    struct journal_name journal = events_of(search->name);
    SCOPED(entry) newest = {0};
    SCOPED(entry) last = {0};
    enum status status = journal_head(search->ledger->journals, journal.text, &newest, err);

    if (status != ST_OK) {
        return status;
    }
    SCOPED(journal_iterator) events =
        journal_forwards(search->ledger->journals, journal.text, refusal->number + 1,
                         MIN(refusal->number + NEARBY_EVENTS, newest.number), err);

    for (struct entry *entry; (entry = journal_next(&events)) != NULL;) {
        if (try_may_follow(last.number != 0 ? &last : refusal, entry)) {
            entry_move(&last, entry);
        }
    }
    *id = refusal_id(&last) > refusal->number ? refusal_id(&last) : 0;
    return events.status;
}

/* The newest version that the client can have read or written. */
static enum status find_ceiling(const struct search *search, int64_t head, int64_t *ceiling,
                                struct error *err)
{
    struct event first = event_of(&search->first);

    /* A write that could not be judged has no head on record. */
    *ceiling = first.head < 0 || (first.head == 0 && suspicion_is_fault(&search->first))
                   ? head
                   : MIN(first.head, head);
    if (first.read_version > 0) {
        *ceiling = MIN(*ceiling, first.read_version);
    }
    return search->lock_loss.number == 0
               ? ST_OK
               : suspicion_find_base(search->ledger, search->name, &search->lock_loss, *ceiling,
                                     ceiling, err);
}

/* A save that never reached the store has raised the client's serial too, so its own last save
 * counts before a later version that fits the serial. */
static enum status find_version(const struct search *search, int64_t ceiling,
                                struct merge_base *base, struct error *err)
{
    struct event first = event_of(&search->first);
    SCOPED(journal_iterator) versions = journal_backwards(
        search->ledger->journals, versions_of(search->name).text, ceiling, 1, err);

    base->began_empty = ceiling == 0;
    versions.batch_size = 1;
    for (const struct entry *entry; (entry = journal_next(&versions)) != NULL;) {
        struct version version = version_of(entry);
        bool is_own = text_equals(version.lock.id, first.lock.id);

        base->began_empty |= entry->number == ceiling && version.kind == KIND_DELETE;
        if ((base->version == 0 || is_own) && entry_has_body(entry) &&
            version.content.serial < first.content.serial &&
            span_equals(span_of(version.content.lineage), span_of(first.content.lineage))) {
            base->version = entry->number;
        }
        if (base->version != 0 &&
            (is_own || first.lock.id == NULL || search->lock_loss.number != 0 ||
             base->version - entry->number >= NEARBY_VERSIONS)) {
            break;
        }
    }
    return versions.status;
}

enum status merge_base_find(struct ledger *ledger, const struct name *name,
                            const struct entry *refusal, int64_t head, struct merge_base *base,
                            struct error *err)
{
    SCOPED(search) search = {.ledger = ledger, .name = name};
    int64_t ceiling = 0;
    bool is_echo = false;
    enum status status = find_first_try(&search, refusal, err);

    *base = (struct merge_base){.is_unsure = try_is_pushed_file(&search.first) &&
                                             event_of(&search.first).read_version == 0};
    if (status == ST_OK) {
        status = find_last_try(&search, refusal, &base->newer_refusal, err);
    }
    if (status == ST_OK) {
        status = try_is_echo(ledger, name, refusal, &is_echo, err);
    }
    if (status == ST_OK && (is_echo || search.follows_echo)) {
        base->version = is_echo ? event_of(refusal).head : 0;
        base->began_empty = true;
        return ST_OK;
    }
    if (status == ST_OK) {
        status = find_ceiling(&search, head, &ceiling, err);
    }
    return status == ST_OK ? find_version(&search, ceiling, base, err) : status;
}
