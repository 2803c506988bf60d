#include "backend/journal/order_search.h"

#include <sys/param.h>

#include "backend/journal/internal.h"
#include "backend/journal/iterator.h"
#include "base/cache.h"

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
        damaged_in_a_row = entry->damage != NULL ? damaged_in_a_row + 1 : 0;
        if (entry->damage != NULL) {
            orders->damaged = entry->number;
            continue;
        }
        bool is_last = entry_follows_finished_orders(entry);
        if (!is_last && is_known_head(known, entry)) {
            return add_known(journals, journal, known, orders, err);
        }
        int64_t next = entry_last_order_before(entry);
        if (known != NULL && known->head < entry->number) {
            next = MAX(next, known->head);
        }
        bool skips = next < entry->number - 1;
        if (order_may_be_unfinished(entry)) {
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
    struct range all = {1, head->number};

    orders_release(orders);
    /* Each step of a run asks, so the usual answer for runs takes no request. */
    if (journal_has_topic(journal, "runs") && entry_follows_finished_orders(head)) {
        if (order_may_be_unfinished(head)) {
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
