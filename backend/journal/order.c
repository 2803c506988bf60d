#include "backend/journal/order.h"

#include <string.h>
#include <sys/param.h>

#include "backend/journal/internal.h"
#include "backend/journal/iterator.h"
#include "base/cache.h"
#include "base/text.h"

/* The members of a record that order a removal, or by which an order knows what it covers. */
#define ORDER_FIELDS(X)                                                                            \
    X(text, journal)                                                                               \
    X(kind, kind)                                                                                  \
    X(text_or_null, time)                                                                          \
    X(text_or_null, imported_at)                                                                   \
    X(text_or_null, covers_until)                                                                  \
    X(flag, after_unfinished)                                                                      \
    X(json, pins)                                                                                  \
    X(json, events)                                                                                \
    X(json, versions)                                                                              \
    X(number_or_zero, of_version)                                                                  \
    X(number_or_zero, refusal)                                                                     \
    X(json, entries)                                                                               \
    X(text_or_null, workspace)                                                                     \
    X(text_or_null, drop)                                                                          \
    X(number_or_zero, run)                                                                         \
    X(number_or_zero, configuration)                                                               \
    X(text_or_null, copy_of)                                                                       \
    X(number_or_none, last_order)                                                                  \
    X(flag, spent_at_end)
CODEC_DECLARE(order, ORDER_FIELDS)
CODEC_DEFINE(order, ORDER_FIELDS)

struct range ranges_at(const json_t *ranges, size_t index)
{
    const json_t *pair = json_array_get(ranges, index);

    return (struct range){json_integer_value(json_array_get(pair, 0)),
                          json_integer_value(json_array_get(pair, 1))};
}

void ranges_add(json_t *ranges, int64_t number)
{
    size_t count = json_array_size(ranges);

    if (count > 0 && ranges_at(ranges, count - 1).last == number - 1) {
        json_array_set_new(json_array_get(ranges, count - 1), 1, json_integer(number));
    } else {
        json_array_append_new(ranges, json_pack("[II]", (json_int_t)number, (json_int_t)number));
    }
}

bool ranges_contain(const json_t *ranges, int64_t number)
{
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        struct range range = ranges_at(ranges, i);

        if (range.first <= number && number <= range.last) {
            return true;
        }
    }
    return false;
}

int64_t ranges_count(const json_t *ranges)
{
    int64_t count = 0;

    for (size_t i = 0; i < json_array_size(ranges); i++) {
        count += ranges_at(ranges, i).last - ranges_at(ranges, i).first + 1;
    }
    return count;
}

/* `range` is above all that they have, and may be empty. */
static void ranges_extend(json_t *ranges, struct range range)
{
    if (range.first > range.last) {
        return;
    }
    ranges_add(ranges, range.first);
    json_array_set_new(json_array_get(ranges, json_array_size(ranges) - 1), 1,
                       json_integer(range.last));
}

json_t *ranges_with(const json_t *ranges, int64_t number)
{
    json_t *result = json_array();
    bool has_it = ranges_contain(ranges, number);

    for (size_t i = 0; i < json_array_size(ranges); i++) {
        if (!has_it && number < ranges_at(ranges, i).first) {
            ranges_add(result, number);
            has_it = true;
        }
        ranges_extend(result, ranges_at(ranges, i));
    }
    if (!has_it) {
        ranges_add(result, number);
    }
    return result;
}

json_t *ranges_without(const json_t *ranges, const json_t *removed)
{
    json_t *result = json_array();

    for (size_t i = 0; i < json_array_size(ranges); i++) {
        struct range rest = ranges_at(ranges, i);

        for (size_t j = 0; j < json_array_size(removed); j++) {
            struct range cut = ranges_at(removed, j);

            if (cut.first <= rest.last && cut.last >= rest.first) {
                ranges_extend(result, (struct range){rest.first, cut.first - 1});
                rest.first = cut.last + 1;
            }
        }
        ranges_extend(result, rest);
    }
    return result;
}

static char *journal_beside(const char *journal, const char *topic)
{
    const char *slash = strrchr(journal, '/');

    return mem_printf("%.*s/%s", slash == NULL ? 0 : (int)(slash - journal), journal, topic);
}

char *order_journal_for(const char *journal)
{
    if (journal_is_of_state(journal)) {
        return journal_beside(journal, "events");
    }
    if (journal_has_topic(journal, "runs,run-files,run-logs")) {
        return journal_beside(journal, "runs");
    }
    return text_list_has(WORKSPACES_JOURNAL "," ACCESS_JOURNAL, journal) ? mem_strdup(journal)
                                                                         : NULL;
}

static json_t *targets_in(const struct order *order, const char *topic, const json_t *ranges)
{
    SCOPED_FREE char *journal = journal_beside(order->journal, topic);

    return json_pack("{so?}", journal, json_deep_copy(ranges));
}

json_t *order_targets(const struct entry *order_entry)
{
    struct order order = order_decode(order_entry->record);
    json_auto_t *purged = json_array();

    switch (order.kind) {
    case KIND_PURGE:
        ranges_add(purged, order.refusal != 0 ? order.refusal : order.of_version);
        return targets_in(&order, order.refusal != 0 ? "events" : "versions", purged);
    case KIND_PRUNE:
        return targets_in(&order, "versions", order.versions);
    case KIND_CONTENT_MOVED: {
        json_t *targets = targets_in(&order, "versions", order.versions);

        json_object_update_new(targets, targets_in(&order, "events", order.events));
        return targets;
    }
    case KIND_WORKSPACE_PURGE:
        return targets_in(&order, "workspaces", order.entries);
    case KIND_ACCESS_PRUNE:
        return targets_in(&order, "access", order.entries);
    default:
        return text_equals(order.drop, DROP_UNUSED) ? targets_in(&order, "run-files", order.entries)
                                                    : json_object();
    }
}

const char *order_stamp(const struct entry *entry)
{
    struct order target = order_decode(entry->record);

    return target.imported_at != NULL ? target.imported_at : target.time != NULL ? target.time : "";
}

static bool came_after(const struct order *order, const struct entry *entry)
{
    const char *until = order->covers_until != NULL ? order->covers_until : order->time;

    return (order->pins != NULL || order->covers_until != NULL) && until != NULL &&
           entry_purge_note(entry) == NULL && strcmp(order_stamp(entry), until) > 0;
}

bool order_covers(const struct entry *order_entry, const struct entry *entry)
{
    struct order order = order_decode(order_entry->record);
    struct order target = order_decode(entry->record);
    SCOPED_FREE char *journal = order_journal_for(target.journal);
    bool of_run = order.run != 0 && order.run == target.run;

    if (!text_equals(order.journal, journal) || came_after(&order, entry) ||
        (order.kind == KIND_CONTENT_MOVED &&
         seal_decode(entry->seal).returned >= order_entry->number)) {
        return false;
    }
    if (text_equals(order.drop, DROP_ALL)) {
        return of_run ||
               (target.kind == KIND_UPLOAD && order.configuration == target.configuration);
    }
    if (text_equals(order.drop, DROP_SPENT)) {
        return of_run && target.spent_at_end;
    }
    if ((order.drop != NULL && target.kind != KIND_UPLOAD) ||
        (order.kind == KIND_WORKSPACE_PURGE && !text_equals(order.workspace, target.workspace))) {
        return false;
    }
    json_auto_t *targets = order_targets(order_entry);
    return ranges_contain(json_object_get(targets, target.journal), entry->number);
}

bool order_is_asked_for(const struct entry *order)
{
    return !text_equals(order_decode(order->record).drop, DROP_SPENT);
}

static bool is_order(const struct order *record)
{
    return record->pins != NULL || record->drop != NULL || record->kind == KIND_WORKSPACE_PURGE ||
           record->kind == KIND_ACCESS_PRUNE;
}

bool entry_is_order(const struct entry *entry)
{
    struct order record = order_decode(entry->record);

    return is_order(&record) || record.kind == KIND_PURGE || record.kind == KIND_PRUNE ||
           record.kind == KIND_CONTENT_MOVED;
}

/* The newest entry before this sound one that may be an order. A copy may have been renumbered by a
 * release that does not know the member. */
static int64_t last_order_before(const struct entry *entry)
{
    struct order record = order_decode(entry->record);

    return record.copy_of == NULL && record.last_order >= 0 && record.last_order < entry->number
               ? record.last_order
               : entry->number - 1;
}

void order_stamp_event(const struct entry *head, json_t *fields)
{
    bool may_be_order = head->record == NULL || head->damage != NULL || entry_is_order(head);

    field_put_number(fields, "last_order", may_be_order ? head->number : last_order_before(head));
}

/* Whether its writer first made sure that all earlier orders of its journal were finished. */
static bool follows_finished_orders(const struct order *record)
{
    return record->pins != NULL ||
           (journal_has_topic(record->journal, "runs,access") && !record->after_unfinished);
}

void orders_release(struct orders *orders)
{
    for (size_t i = 0; i < orders->count; i++) {
        entry_release(&orders->items[i]);
    }
    free(orders->items);
    *orders = (struct orders){0};
}

const struct entry *orders_newest(const struct orders *orders)
{
    static const struct entry none;

    return orders->count > 0 ? &orders->items[0] : &none;
}

const struct entry *orders_covering(const struct orders *orders, const struct entry *entry)
{
    bool is_there = entry_has_body(entry) && entry_purge_note(entry) == NULL;

    for (size_t i = orders->count; is_there && i > 0; i--) {
        if (order_covers(&orders->items[i - 1], entry)) {
            return &orders->items[i - 1];
        }
    }
    return NULL;
}

static struct entry *orders_add(struct orders *orders)
{
    orders->items = mem_grow(orders->items, orders->count, sizeof(*orders->items));
    orders->items[orders->count] = (struct entry){0};
    return &orders->items[orders->count++];
}

/* What a node remembers of its last search of a journal. */
struct order_search {
    int64_t head;
    struct sha256 head_hash; /* Tells the head from one that took its number after a restore. */
    size_t count;
    int64_t orders[];
};

static bool is_known_head(const struct order_search *known, const struct entry *entry)
{
    return known != NULL && known->head == entry->number &&
           sha256_equals(known->head_hash, entry->record_hash);
}

static void remember_search(struct journals *journals, const char *journal,
                            const struct entry *head, const struct orders *orders)
{
    struct order_search search = {head->number, head->record_hash, orders->count};
    SCOPED(buf) value = {0};

    buf_add(&value, (struct span){(const char *)&search, sizeof(search)});
    for (size_t i = 0; i < orders->count; i++) {
        buf_add(&value, (struct span){(const char *)&orders->items[i].number, sizeof(int64_t)});
    }
    cache_put(journals->shared->orders, journal, buf_span(&value));
}

/* ST_CHANGED: one of them has been damaged since. */
static enum status add_known(struct journals *journals, const char *journal,
                             const struct order_search *known, struct orders *orders,
                             struct error *err)
{
    enum status status = ST_OK;

    for (size_t i = 0; status == ST_OK && i < known->count; i++) {
        struct entry *order = orders_add(orders);

        status = journal_read(journals, journal, known->orders[i], order, err);
        status = order->damage != NULL ? ST_CHANGED : status;
    }
    return status;
}

/* Goes back through `range`, as far as the head that `known` has, which may be NULL. */
static enum status search_orders(struct journals *journals, const char *journal, struct range range,
                                 const struct order_search *known, struct orders *orders,
                                 struct error *err)
{
    SCOPED(journal_iterator) entries =
        journal_backwards(journals, journal, range.last, range.first, err);
    int damaged_in_a_row = 0;

    orders_release(orders);
    entries.batch_size = 1;
    for (struct entry *entry;
         damaged_in_a_row < DAMAGED_RUN_MAX && (entry = journal_next(&entries)) != NULL;) {
        struct order record = order_decode(entry->record);

        damaged_in_a_row = entry->damage != NULL ? damaged_in_a_row + 1 : 0;
        if (entry->damage != NULL) {
            orders->damaged = entry->number;
            continue;
        }
        bool is_last = follows_finished_orders(&record);
        if (!is_last && is_known_head(known, entry)) {
            return add_known(journals, journal, known, orders, err);
        }
        int64_t next = last_order_before(entry);
        if (known != NULL && known->head < entry->number) {
            next = MAX(next, known->head);
        }
        bool skips = next < entry->number - 1;
        if (is_order(&record)) {
            entry_move(orders_add(orders), entry);
        }
        if (is_last) {
            break;
        }
        if (skips) {
            journal_iterator_release(&entries);
            entries = journal_backwards(journals, journal, next, range.first, err);
            entries.batch_size = 1;
        }
    }
    return entries.status;
}

static enum status find_orders(struct journals *journals, const char *journal,
                               const struct entry *head, const struct order_search *known,
                               struct orders *orders, struct error *err)
{
    struct order record = order_decode(head->record);
    struct range all = {1, head->number};

    orders_release(orders);
    /* Each step of a run asks, so the usual answer for runs takes no request. */
    if (journal_has_topic(journal, "runs") && follows_finished_orders(&record)) {
        if (is_order(&record)) {
            entry_decode(journal, head->number, buf_span(&head->header), orders_add(orders));
        }
        return ST_OK;
    }
    enum status status = is_known_head(known, head)
                             ? add_known(journals, journal, known, orders, err)
                             : search_orders(journals, journal, all, known, orders, err);
    if (status == ST_CHANGED) {
        status = search_orders(journals, journal, all, NULL, orders, err);
    }
    if (status == ST_OK && orders->damaged == 0) {
        remember_search(journals, journal, head, orders);
    }
    return status;
}

enum status orders_read_for(struct journals *journals, const char *journal, struct orders *orders,
                            struct error *err)
{
    SCOPED_FREE char *of_orders = order_journal_for(journal);

    return of_orders != NULL ? orders_read(journals, of_orders, NULL, orders, err) : ST_OK;
}

/* A refusal's purge comes after it, so earlier events do not matter, and need not be readable. */
static enum status read_later_order(struct journals *journals, const char *events, int64_t refusal,
                                    struct orders *orders, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(journals, events, &head, err);

    return status == ST_OK
               ? search_orders(journals, events, (struct range){refusal + 1, head.number}, NULL,
                               orders, err)
               : status;
}

enum status orders_read_for_entry(struct journals *journals, const char *journal, int64_t number,
                                  struct orders *orders, struct error *err)
{
    enum status status = orders_read_for(journals, journal, orders, err);

    return status == ST_FAILED && journal_has_topic(journal, "events")
               ? read_later_order(journals, journal, number, orders, err)
               : status;
}

enum status orders_read(struct journals *journals, const char *journal, const struct entry *head,
                        struct orders *orders, struct error *err)
{
    SCOPED(buf) cached = {0};
    SCOPED(entry) newest = {0};
    const struct order_search *known =
        cache_get(journals->shared->orders, journal, &cached) ? (void *)cached.data : NULL;

    /* Most states have no events, and one request shows that this is still so. */
    if (head == NULL && (known == NULL || known->head > 0 ||
                         journal_probe(journals, journal, 1, &newest, err) != ST_ABSENT)) {
        enum status status = journal_head(journals, journal, &newest, err);

        if (status != ST_OK) {
            return status;
        }
    }
    return find_orders(journals, journal, head != NULL ? head : &newest, known, orders, err);
}
