#include "backend/ledger/operation.h"

#include <assert.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/read.h"
#include "backend/ledger/records/version.h"
#include "backend/ledger/recover/earlier_version.h"
#include "base/text.h"
#include "lockd/locks.h"

void operations_release(struct operations *operations)
{
    for (size_t i = 0; i < operations->record_count; i++) {
        entry_release(&operations->records[i]);
    }
    free(operations->records);
    free(operations->items);
    *operations = (struct operations){0};
}

static void add_record(struct operations *to, const struct entry *version)
{
    to->records = mem_resize(to->records, to->record_count + 1, sizeof(*to->records));
    to->records[to->record_count++] =
        (struct entry){.number = version->number, .record = json_incref(version->record)};
}

/* Adds records from `walk`, up to the first sound one that is not of the operation of `anchor`. If
 * that is NULL, the first sound one takes its place. Of a long operation, only the ends are kept.
 */
static enum status add_rest_of_operation(struct journal_iterator *walk, const struct entry *anchor,
                                         struct operations *to)
{
    SCOPED(entry) own_anchor = {0};
    bool tail_is_shared = false;
    int damaged = 0;

    walk->batch_size = 1;
    for (struct entry *version;
         damaged < DAMAGED_RUN_MAX && (version = journal_next(walk)) != NULL;) {
        bool is_shared = anchor != NULL && versions_share_operation(anchor, version);

        if (is_shared && tail_is_shared) {
            entry_release(&to->records[--to->record_count]);
        }
        add_record(to, version);
        tail_is_shared = is_shared;
        damaged = version->record == NULL ? damaged + 1 : 0;
        if (damaged == 0 && anchor == NULL) {
            entry_move(&own_anchor, version);
            anchor = &own_anchor;
        } else if (damaged == 0 && !is_shared) {
            break;
        }
    }
    return walk->status;
}

/* Fills `to` with the records of `versions` and of the rest of their operations, newest first. */
static enum status gather_records(struct ledger *ledger, const struct name *name, int64_t head,
                                  const struct entry *versions, size_t count, struct operations *to,
                                  struct error *err)
{
    const struct entry *newest = NULL;
    const struct entry *oldest = NULL;
    SCOPED(operations) later = {0};
    SCOPED(journal_iterator) up = journal_forwards(ledger->journals, versions_of(name).text,
                                                   versions[0].number + 1, head, err);
    SCOPED(journal_iterator) down = journal_backwards(ledger->journals, versions_of(name).text,
                                                      versions[count - 1].number - 1, 1, err);

    for (size_t i = 0; i < count; i++) {
        oldest = versions[i].record != NULL ? &versions[i] : oldest;
        newest = newest != NULL ? newest : oldest;
    }
    bool may_go_on = newest == NULL || versions_share_operation(newest, newest);
    enum status status = may_go_on ? add_rest_of_operation(&up, newest, &later) : ST_OK;
    if (status != ST_OK) {
        return status;
    }
    for (size_t i = later.record_count; i > 0; i--) {
        add_record(to, &later.records[i - 1]);
    }
    for (size_t i = 0; i < count; i++) {
        add_record(to, &versions[i]);
    }
    status = add_rest_of_operation(&down, oldest, to);
    add_record(to, &(struct entry){0});
    return status;
}

/* The records end with one numbered 0. */
static struct operation operation_ending_at(const struct entry *last, const struct entry **first)
{
    const struct entry *before = last + 1;

    for (*first = last; before->number > 0; before++) {
        if (versions_share_operation(last, before)) {
            *first = before;
        } else if (before->record != NULL) {
            break;
        }
    }
    return (struct operation){(*first)->number, last,
                              .before = before->number > 0 ? before : *first + 1};
}

enum status operation_holds_lock(struct ledger *ledger, const struct name *name,
                                 const char *lock_id, bool *holds, struct error *err)
{
    SCOPED(lock) lock = {0};
    enum status status = lock_id == NULL || ledger->options.locks == NULL
                             ? ST_ABSENT
                             : locks_get(ledger->options.locks, name->text, &lock, err);

    *holds = status == ST_OK && text_equals(lock.id, lock_id);
    return status == ST_ABSENT ? ST_OK : status;
}

enum status operations_find(struct ledger *ledger, const struct name *name, int64_t head,
                            const struct entry *versions, size_t count,
                            struct operations *operations, struct error *err)
{
    enum status status =
        count == 0 ? ST_OK : gather_records(ledger, name, head, versions, count, operations, err);

    if (count == 0 || status != ST_OK) {
        return status;
    }
    operations->items = mem_resize(NULL, count, sizeof(*operations->items));
    for (const struct entry *at = operations->records; at->number >= versions[count - 1].number;
         at++) {
        struct operation operation = operation_ending_at(at, &at);

        operation.borders_damage =
            (at[1].number > 0 && at[1].record == NULL) ||
            (operation.last > operations->records && operation.last[-1].record == NULL);
        if (operation.first <= versions[0].number) {
            operations->items[operations->count++] = operation;
        }
    }
    /* History stays readable without the lock service. */
    struct operation *newest = &operations->items[0];
    struct error ignored;
    if (newest->last->number == head && versions_share_operation(newest->last, newest->last)) {
        newest->lock_unknown = operation_holds_lock(ledger, name, version_of(newest->last).lock.id,
                                                    &newest->under_way, &ignored) != ST_OK;
    }
    return ST_OK;
}

enum status operations_find_one(struct ledger *ledger, const struct name *name, int64_t number,
                                struct operations *operations, struct error *err)
{
    SCOPED(entry) head = {0};
    SCOPED(entry) version = {0};
    enum status status = ledger_head(ledger, name, &head, err);

    if (status == ST_OK && number != head.number) {
        status = ledger_version(ledger, name, number, &version, err);
    }
    return status == ST_OK
               ? operations_find(ledger, name, head.number,
                                 number == head.number ? &head : &version, 1, operations, err)
               : status;
}

const struct operation *operation_of(const struct operations *operations, int64_t number)
{
    size_t place = 0;

    while (place < operations->count && operations->items[place].first > number) {
        place++;
    }
    assert(place < operations->count);
    return &operations->items[place];
}
