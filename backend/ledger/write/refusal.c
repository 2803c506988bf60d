#include "backend/ledger/write/refusal.h"

#include <string.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/write/suspicion.h"
#include "backend/ledger/write/waiting.h"
#include "base/cache.h"
#include "base/text.h"

enum {
    /* How far back the same bytes are looked for. A write on a cold node waits for these. */
    LOOKBACK_EVENTS = 100
};

/* Digests are salted, so twins are found by size and serial and then compared. The cache holds one
 * mark for each of a state's latest events, in order, so that each is read once. */
struct mark {
    int64_t number;
    int64_t id; /* Of the refusal that has the bytes, which a repeat names. 0 if there is none. */
    int64_t size;
    int64_t serial;
};

struct keeping {
    struct ledger *ledger;
    const struct name *name;
    struct journal_name events;
    const struct event *event;
    const struct body *body;
    int64_t twin;
};

static size_t mark_count(const struct buf *marks)
{
    return marks->len / sizeof(struct mark);
}

static struct mark mark_at(const struct buf *marks, size_t index)
{
    struct mark mark;

    memcpy(&mark, buf_text(marks) + index * sizeof(mark), sizeof(mark));
    return mark;
}

static enum status load_marks(struct keeping *keeping, int64_t newest, struct buf *marks,
                              struct error *err)
{
    struct ledger *ledger = keeping->ledger;
    int64_t first = newest > LOOKBACK_EVENTS ? newest - LOOKBACK_EVENTS + 1 : 1;

    if (cache_get(ledger->kept, keeping->events.text, marks)) {
        int64_t next = mark_at(marks, mark_count(marks) - 1).number + 1;

        first = next > first ? next : first;
    }
    if (first > newest) {
        return ST_OK;
    }
    SCOPED(journal_iterator) events =
        journal_forwards(ledger->journals, keeping->events.text, first, newest, err);

    for (const struct entry *event; (event = journal_next(&events)) != NULL;) {
        struct content_facts content = event_of(event).content;
        struct mark mark = {event->number, refusal_id(event), content.size, content.serial};

        buf_add(marks, (struct span){(const char *)&mark, sizeof(mark)});
    }
    if (events.status == ST_OK) {
        size_t excess =
            mark_count(marks) > LOOKBACK_EVENTS ? mark_count(marks) - LOOKBACK_EVENTS : 0;

        cache_put(ledger->kept, keeping->events.text,
                  span_slice(buf_span(marks), excess * sizeof(struct mark), SIZE_MAX));
    }
    return events.status;
}

/* Only a copy that can be read back counts as kept. */
static enum status check_twin(struct keeping *keeping, int64_t number, struct error *err)
{
    struct journals *journals = keeping->ledger->journals;
    SCOPED(entry) event = {0};
    SCOPED_BODY *kept = NULL;
    enum status status = journal_read(journals, keeping->events.text, number, &event, err);

    if (status != ST_OK || !entry_matches(&event, keeping->body)) {
        return status;
    }
    status = journal_read_whole(journals, keeping->events.text, number, &event, &kept, err);
    keeping->twin = status == ST_OK ? number : 0;
    return status == ST_DAMAGED || entry_purge_note(&event) != NULL ? ST_OK : status;
}

static enum status find_twin(struct keeping *keeping, int64_t newest, struct error *err)
{
    SCOPED(buf) marks = {0};
    enum status status = load_marks(keeping, newest, &marks, err);

    json_auto_t *checked = json_array();
    for (size_t i = mark_count(&marks); i > 0 && status == ST_OK && keeping->twin == 0; i--) {
        struct mark mark = mark_at(&marks, i - 1);

        if (mark.id > 0 && mark.size == keeping->body->size &&
            mark.serial == keeping->event->content.serial && !doc_has_number(checked, mark.id)) {
            json_array_append_new(checked, json_integer(mark.id));
            status = check_twin(keeping, mark.id, err);
        }
    }
    return status;
}

static bool says_the_same(const struct event *a, const struct event *b)
{
    return text_equals(a->error, b->error) && text_equals(a->by.actor, b->by.actor) &&
           span_equals(span_of(a->by.address), span_of(b->by.address)) &&
           span_equals(span_of(a->lock.id), span_of(b->lock.id)) &&
           span_equals(span_of(a->by.visit), span_of(b->by.visit)) && a->head == b->head &&
           a->by_identity == b->by_identity;
}

/* The waiting set with this refusal in it, or NULL if that cannot be known: the write is kept all
 * the same. The store is not asked for the current version, since that may be what has failed. */
static json_t *waiting_with_refusal(const struct keeping *keeping, const struct entry *newest)
{
    SCOPED(entry) head = {0};

    journal_last_seen(keeping->ledger->journals, versions_of(keeping->name).text, &head);
    json_t *set = head.number == keeping->event->head
                      ? waiting_load_quickly(keeping->ledger, keeping->name, newest, &head)
                      : NULL;
    if (set != NULL) {
        waiting_add(set, keeping->twin != 0 ? keeping->twin : newest->number + 1, keeping->event,
                    &head);
    }
    return set;
}

static enum status draft_refusal(void *self, const struct entry *newest,
                                 struct journal_draft *draft, struct error *err)
{
    struct keeping *keeping = self;
    struct event event = *keeping->event;
    struct event last = event_of(newest);

    /* If an earlier event cannot be read, a second copy is better than none. */
    find_twin(keeping, newest->number, err);
    if (keeping->twin == 0) {
        draft->body = keeping->body;
    } else if (refusal_id(newest) == keeping->twin && says_the_same(&last, &event) &&
               suspicion_covers(keeping->ledger, newest)) {
        return ST_OK;
    } else {
        event.kind = KIND_REFUSAL_REPEAT;
        event.refusal = keeping->twin;
    }
    json_auto_t *waiting = waiting_with_refusal(keeping, newest);
    event.carried = waiting_to_carry(waiting, newest->number + 1);
    draft->fields = event_encode(&event);
    return ST_OK;
}

enum status refusal_keep(struct ledger *ledger, const struct name *name, const struct event *event,
                         const struct body *body, int64_t *id, struct error *err)
{
    struct keeping keeping = {ledger, name, events_of(name), event, body, 0};
    SCOPED(entry) appended = {0};
    enum status status =
        journal_update(journals_even_if_rewound(ledger->journals), keeping.events.text,
                       draft_refusal, &keeping, &appended, err);

    if (status == ST_OK) {
        *id = keeping.twin != 0 ? keeping.twin : appended.number;
    }
    return status;
}
