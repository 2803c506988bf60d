#include "backend/ledger/retention/retention.h"

#include <inttypes.h>
#include <string.h>

#include "backend/journal/removal.h"
#include "backend/ledger/read.h"
#include "base/cache.h"
#include "base/parallel.h"

/* Cached, so that each event is looked at once. */
struct search {
    int64_t newest;
    int64_t found;
};

void retention_release(struct retention *retention)
{
    entry_release(&retention->event);
    retention->doubt = 0;
}

static const json_t *pins_of(const struct entry *event)
{
    return json_object_get(event->record, "pins");
}

static struct search recall(struct ledger *ledger, const char *events, int64_t newest)
{
    SCOPED(buf) cached = {0};
    struct search search = {0};

    if (cache_get(ledger->retention, events, &cached)) {
        memcpy(&search, cached.data, sizeof(search));
    }
    return search.newest <= newest ? search : (struct search){0};
}

enum status retention_load(struct ledger *ledger, const struct name *name, int64_t newest,
                           struct retention *retention, struct error *err)
{
    struct journal_name events = events_of(name);
    struct search known = recall(ledger, events.text, newest);
    int64_t top = newest;

    retention_release(retention);
    for (int64_t step = 1; top > 0 && retention->event.number == 0; step = LEDGER_PAGE_ROWS) {
        SCOPED(entry_page) batch = {0};

        if (top == known.newest) {
            top = known.found;
            step = 1;
        }
        int64_t left = top > known.newest ? top - known.newest : top;
        size_t count = (size_t)(left < step ? left : step);
        enum status status = journal_read_many(ledger->journals, events.text,
                                               top - (int64_t)count + 1, count, batch.rows, err);
        if (status != ST_OK) {
            return status;
        }
        for (; count > 0 && retention->event.number == 0; count--, top--) {
            if (batch.rows[count - 1].damage != NULL) {
                retention->doubt = top;
            } else if (pins_of(&batch.rows[count - 1]) != NULL) {
                entry_move(&retention->event, &batch.rows[count - 1]);
            }
        }
    }
    if (retention->doubt == 0) {
        struct search search = {newest, retention->event.number};

        cache_put(ledger->retention, events.text,
                  (struct span){(const char *)&search, sizeof(search)});
    }
    return ST_OK;
}

enum status retention_load_newest(struct ledger *ledger, const struct name *name,
                                  struct retention *retention, struct error *err)
{
    SCOPED(entry) newest = {0};
    enum status status = journal_head(ledger->journals, events_of(name).text, &newest, err);

    return status == ST_OK ? retention_load(ledger, name, newest.number, retention, err) : status;
}

bool retention_is_pinned(const struct retention *retention, int64_t version)
{
    return doc_has_number(pins_of(&retention->event), version);
}

int64_t retention_pruned_to(const struct retention *retention)
{
    return doc_number(retention->event.record, "pruned_to", 0);
}

enum status retention_check_pins(const struct retention *retention, const struct name *name,
                                 struct error *err)
{
    if (retention->doubt == 0) {
        return ST_OK;
    }
    return error_set(err, ST_DAMAGED,
                     "event %" PRId64 " of %s is damaged and may have been a pin, so nothing is "
                     "removed. Restore it from a backup; or check the pins in `tfledger history`, "
                     "and confirm them with any `tfledger pin` or `tfledger unpin`",
                     retention->doubt, name->text);
}

json_t *retention_record(const struct retention *retention, enum kind kind,
                         const struct actor *actor, const char *reason)
{
    json_t *record = record_new(kind, actor, reason);

    json_object_set_new(record, "pins", json_array());
    doc_copy_member(record, retention->event.record, "pins");
    doc_set_number(record, "pruned_to", retention_pruned_to(retention));
    return record;
}

struct sweep {
    struct journals *journals;
    const struct entry *event;
    struct journal_name journal;
    int64_t first;
};

/* One whose record was damaged meanwhile cannot be resealed, and must not hold up the others. */
static enum status remove_one(void *self, size_t index, struct error *err)
{
    const struct sweep *sweep = self;
    enum status status = removal_apply(sweep->journals, sweep->journal.text,
                                       sweep->first + (int64_t)index, sweep->event, err);

    return status == ST_DAMAGED ? ST_OK : status;
}

/* The last version goes last, so that it tells whether all are gone. */
static enum status finish_prune(struct sweep *sweep, struct error *err)
{
    const json_t *ranges = json_object_get(sweep->event->record, "versions");
    size_t count = json_array_size(ranges);
    int64_t last = ranges_at(ranges, count - 1).last;
    SCOPED(entry) entry = {0};
    enum status status = journal_read(sweep->journals, sweep->journal.text, last, &entry, err);

    if (status != ST_OK || entry_purge_note(&entry) != NULL) {
        return status;
    }
    for (size_t i = 0; i < count && status == ST_OK; i++) {
        struct range range = ranges_at(ranges, i);

        sweep->first = range.first;
        status = parallel_for((size_t)(range.last - range.first + (range.last != last)), remove_one,
                              sweep, err);
    }
    sweep->first = last;
    return status == ST_OK ? remove_one(sweep, 0, err) : status;
}

enum status retention_finish(struct ledger *ledger, const struct name *name,
                             const struct retention *retention, struct error *err)
{
    const json_t *record = retention->event.record;
    int64_t refusal = doc_number(record, "refusal", 0);
    struct sweep sweep = {ledger->journals, &retention->event,
                          refusal != 0 ? events_of(name) : versions_of(name),
                          doc_number(record, "of_version", refusal)};
    enum status status = ST_OK;

    if (kind_of(record) == KIND_PURGE) {
        status = remove_one(&sweep, 0, err);
    } else if (kind_of(record) == KIND_PRUNE) {
        status = finish_prune(&sweep, err);
    }
    return status == ST_OK ? ST_OK
                           : error_wrap(err, status,
                                        "the %s is on record as event %" PRId64
                                        " and is not finished, so run it again",
                                        doc_text(record, "kind", ""), retention->event.number);
}

struct appending {
    struct ledger *ledger;
    const struct name *name;
    retention_maker *make;
    void *self;
};

static enum status make_event(void *self, const struct entry *newest, struct journal_draft *draft,
                              struct error *err)
{
    const struct appending *next = self;
    SCOPED(retention) retention = {0};
    enum status status = retention_load(next->ledger, next->name, newest->number, &retention, err);

    if (status == ST_OK) {
        status = retention_finish(next->ledger, next->name, &retention, err);
    }
    return status == ST_OK ? next->make(next->self, &retention, &draft->fields, err) : status;
}

enum status retention_append(struct ledger *ledger, const struct name *name, retention_maker *make,
                             void *self, int64_t *number, struct error *err)
{
    struct appending appending = {ledger, name, make, self};
    SCOPED(retention) retention = {0};
    SCOPED(entry) appended = {0};
    enum status status = journal_update(ledger->journals, events_of(name).text, make_event,
                                        &appending, &appended, err);

    *number = appended.number;
    if (status != ST_OK || *number == 0) {
        return status;
    }
    status = retention_load(ledger, name, *number, &retention, err);
    return status == ST_OK ? retention_finish(ledger, name, &retention, err)
                           : error_wrap(err, status, "it may be unfinished, so run it again");
}
