#include "backend/ledger/retention/pin.h"

#include <inttypes.h>

#include "backend/ledger/read.h"
#include "backend/ledger/retention/retention.h"

struct pinning {
    struct ledger *ledger;
    const struct pin_request *request;
};

static enum status check_pinnable(const struct pin_request *request, const json_t *pins,
                                  const struct entry *version, struct error *err)
{
    if (version->damage == NULL && !entry_has_body(version)) {
        return error_refuse(err, CAUSE_NO_VERSION,
                            "version %" PRId64 " of %s is a delete, and has no content to keep. "
                            "Pin the one before it",
                            version->number, request->name->text);
    }
    if (!doc_has_number(pins, version->number) && json_array_size(pins) >= PINS_MAX) {
        return error_set(err, ST_INVALID, "%s has %d pins, which is the limit. Unpin one first",
                         request->name->text, PINS_MAX);
    }
    return entry_check_kept(version, err);
}

static enum status decide_pin(void *self, const struct entry *head, const struct orders *earlier,
                              json_t **fields, struct error *err)
{
    const struct pinning *pinning = self;
    const struct pin_request *request = pinning->request;
    int64_t number = request->version;
    struct event event = retention_next(earlier, request->pinned ? KIND_PIN : KIND_UNPIN,
                                        &request->actor, request->reason);
    json_auto_t *pins = json_array();
    SCOPED(entry) version = {0};
    enum status status = ledger_version(pinning->ledger, request->name, number, &version, err);

    (void)head;
    if (status == ST_OK && request->pinned) {
        status = check_pinnable(request, event.pins, &version, err);
    }
    if (status != ST_OK ||
        (doc_has_number(event.pins, number) == request->pinned && earlier->damaged == 0)) {
        return status;
    }
    for (size_t i = 0; i < json_array_size(event.pins); i++) {
        if (json_integer_value(json_array_get(event.pins, i)) != number) {
            json_array_append(pins, json_array_get(event.pins, i));
        }
    }
    if (request->pinned) {
        json_array_append_new(pins, json_integer(number));
    } else if (event.pruned_to >= number) {
        event.pruned_to = number - 1;
    }
    event.pins = pins;
    event.of_version = number;
    *fields = retention_encode(event);
    return ST_OK;
}

enum status ledger_pin(struct ledger *ledger, const struct pin_request *request, int64_t *event,
                       struct error *err)
{
    struct pinning pinning = {ledger, request};

    return retention_record(ledger, request->name, decide_pin, &pinning, event, err);
}

enum status ledger_last_retention(struct ledger *ledger, const struct name *name,
                                  struct entry *event, struct error *err)
{
    SCOPED(orders) orders = {0};
    enum status status = retention_read(ledger, name, &orders, err);

    if (status == ST_OK && orders.count > 0) {
        entry_move(event, &orders.items[0]);
    }
    return status;
}
