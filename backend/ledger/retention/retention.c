#include "backend/ledger/retention/retention.h"

#include <inttypes.h>

enum status retention_read(struct ledger *ledger, const struct name *name, struct orders *orders,
                           struct error *err)
{
    return orders_read(ledger->journals, events_of(name).text, NULL, orders, err);
}

struct event retention_newest(const struct orders *orders)
{
    struct event newest = event_of(orders_newest(orders));

    newest.pruned_to = newest.pruned_to > 0 ? newest.pruned_to : 0;
    return newest;
}

enum status retention_check_pins(const struct orders *orders, const struct name *name,
                                 struct error *err)
{
    if (orders->damaged == 0) {
        return ST_OK;
    }
    return error_set(err, ST_DAMAGED,
                     "event %" PRId64 " of %s is damaged and may have been a pin, so nothing is "
                     "removed. Restore it from a backup; or check the pins in `tfledger history`, "
                     "and confirm them with any `tfledger pin` or `tfledger unpin`",
                     orders->damaged, name->text);
}

struct event retention_next(const struct orders *orders, enum kind kind, const struct actor *actor,
                            const char *reason)
{
    struct event newest = retention_newest(orders);
    struct event next = event_start(kind, actor, reason);

    next.pins = newest.pins;
    next.pruned_to = newest.pruned_to;
    return next;
}

json_t *retention_encode(struct event event)
{
    json_auto_t *no_pins = json_array();

    event.pins = event.pins != NULL ? event.pins : no_pins;
    return event_encode(&event);
}

enum status retention_record(struct ledger *ledger, const struct name *name,
                             removal_decider *decide, void *self, int64_t *number,
                             struct error *err)
{
    struct journal_name events = events_of(name);
    struct removal removal = {.journals = ledger->journals, .journal = events.text};

    return removal_record(&removal, decide, self, number, err);
}
