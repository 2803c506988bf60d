#include "backend/ledger/retention/pin.h"

#include <inttypes.h>

#include "backend/ledger/read.h"
#include "backend/ledger/retention/retention.h"

struct pinning {
    struct ledger *ledger;
    const struct pin_request *request;
};

static enum status check_pinnable(const struct pin_request *request,
                                  const struct retention *retention, const struct entry *version,
                                  struct error *err)
{
    if (version->damage == NULL && !entry_has_body(version)) {
        return error_refuse(err, CAUSE_NO_VERSION,
                            "version %" PRId64 " of %s is a delete, and has no content to keep. "
                            "Pin the one before it",
                            version->number, request->name->text);
    }
    if (!retention_is_pinned(retention, version->number) &&
        json_array_size(json_object_get(retention->event.record, "pins")) >= PINS_MAX) {
        return error_set(err, ST_INVALID, "%s has %d pins, which is the limit. Unpin one first",
                         request->name->text, PINS_MAX);
    }
    return entry_check_kept(version, err);
}

static enum status make_pin(void *self, const struct retention *retention, json_t **fields,
                            struct error *err)
{
    const struct pinning *pinning = self;
    const struct pin_request *request = pinning->request;
    int64_t number = request->version;
    SCOPED(entry) version = {0};
    enum status status = ledger_version(pinning->ledger, request->name, number, &version, err);

    if (status == ST_OK && request->pinned) {
        status = check_pinnable(request, retention, &version, err);
    }
    if (status != ST_OK ||
        (retention_is_pinned(retention, number) == request->pinned && retention->doubt == 0)) {
        return status;
    }
    *fields = retention_record(retention, request->pinned ? KIND_PIN : KIND_UNPIN, &request->actor,
                               request->reason);
    doc_set_number(*fields, "of_version", number);

    json_t *pins = json_object_get(*fields, "pins");
    for (size_t i = json_array_size(pins); i > 0; i--) {
        if (json_integer_value(json_array_get(pins, i - 1)) == number) {
            json_array_remove(pins, i - 1);
        }
    }
    if (request->pinned) {
        json_array_append_new(pins, json_integer(number));
    } else if (retention_pruned_to(retention) >= number) {
        doc_set_number(*fields, "pruned_to", number - 1);
    }
    return ST_OK;
}

enum status ledger_pin(struct ledger *ledger, const struct pin_request *request, int64_t *event,
                       struct error *err)
{
    struct pinning pinning = {ledger, request};

    return retention_append(ledger, request->name, make_pin, &pinning, event, err);
}

enum status ledger_last_retention(struct ledger *ledger, const struct name *name,
                                  struct entry *event, struct error *err)
{
    SCOPED(retention) retention = {0};
    enum status status = retention_load_newest(ledger, name, &retention, err);

    if (status == ST_OK) {
        entry_move(event, &retention.event);
    }
    return status;
}
