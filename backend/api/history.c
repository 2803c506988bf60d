#include "backend/api/access.h"
#include "backend/api/handlers.h"
#include "backend/api/safeguards.h"
#include "backend/api/view.h"
#include "backend/ledger/lock/locking.h"
#include "backend/ledger/states.h"
#include "backend/ledger/write/advice.h"
#include "backend/ledger/write/waiting.h"
#include "base/parallel.h"
#include "base/text.h"

/* The locks by name. History stays readable without the lock service, and then shows no holder. */
static json_t *find_holders(struct exchange *exchange)
{
    json_t *by_name = json_object();
    json_auto_t *locks = NULL;
    struct error err;

    if (ledger_locks(exchange->ledger, false, &locks, &err) != ST_OK) {
        doc_set_text(exchange->log_fields, "locks", err.message);
    }
    for (size_t i = 0; i < json_array_size(locks); i++) {
        json_t *lock = json_array_get(locks, i);

        json_object_set(by_name, lock_view_decode(lock).name, lock);
    }
    return by_name;
}

static json_t *view_state(const struct name *name, const struct entry *head, json_t *holders)
{
    json_t *view = json_object();
    json_t *holder = json_object_get(holders, name->text);

    doc_set_text(view, "name", name->text);
    json_object_update_new(view, view_version(head));
    if (holder != NULL) {
        json_object_set(view, "holder", holder);
    }
    return view;
}

static enum status count_waiting(struct ledger *ledger, const struct name *name, json_t *view,
                                 struct error *err)
{
    json_auto_t *ids = NULL;
    enum status status = ledger_waiting(ledger, name, doc_number(view, "version", 0), &ids, err);

    doc_set_number(view, "waiting_refusals", (int64_t)json_array_size(ids));
    return status;
}

struct counting {
    struct ledger *ledger;
    const struct name *names;
    json_t *rows;
};

static enum status count_in_row(void *self, size_t index, struct error *err)
{
    const struct counting *counting = self;

    return count_waiting(counting->ledger, &counting->names[index],
                         json_array_get(counting->rows, index), err);
}

/* Sets `waiting` in each of a list of refusals. */
static enum status mark_waiting(struct exchange *exchange, json_t *refusals, struct error *err)
{
    SCOPED(entry) head = {0};
    json_auto_t *ids = NULL;

    if (json_array_size(refusals) == 0) {
        return ST_OK;
    }
    enum status status = ledger_head(exchange->ledger, &exchange->name, &head, err);
    if (status == ST_OK || (status == ST_REFUSED && err->cause == CAUSE_NO_STATE)) {
        status = ledger_waiting(exchange->ledger, &exchange->name, head.number, &ids, err);
    }
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        json_t *view = json_array_get(refusals, i);

        doc_set_flag(view, "waiting", doc_has_number(ids, doc_number(view, "id", 0)));
    }
    return status;
}

/* Takes over `view`. */
static enum status reply_refusal(struct exchange *exchange, json_t *view, struct error *err)
{
    json_auto_t *alone = json_pack("[o]", view);
    enum status status = mark_waiting(exchange, alone, err);

    return status == ST_OK ? exchange_reply(exchange, json_incref(view)) : status;
}

enum status states_list(struct exchange *exchange, struct error *err)
{
    const char *after_text = http_request_query(exchange->request, "after");
    struct name after;
    struct states_query query = {
        .prefix = http_request_query(exchange->request, "prefix"),
        .after = span_of(after_text).len > 0 ? &after : NULL,
        .all = text_equals(http_request_query(exchange->request, "all"), "true"),
        .is_visible = access_shows(exchange, NULL) ? NULL : access_shows,
        .self = exchange,
    };
    SCOPED(states_page) page = {0};
    enum status status = query.after == NULL ? ST_OK : name_parse(after_text, &after, err);

    if (status == ST_OK) {
        status = ledger_states(exchange->ledger, &query, &page, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_auto_t *holders = find_holders(exchange);
    json_auto_t *rows = json_array();
    SCOPED(safeguards) safeguards = {0};

    safeguards_read_or_warn(exchange, &safeguards);
    for (size_t i = 0; i < page.count; i++) {
        json_t *row = view_state(&page.names[i], &page.heads[i], holders);

        safeguards_add_to_state(exchange, &safeguards, &page.names[i], &page.heads[i], row);
        json_array_append_new(rows, row);
    }
    if (text_equals(http_request_query(exchange->request, "refusals"), "true")) {
        status = parallel_for(page.count, count_in_row,
                              &(struct counting){exchange->ledger, page.names, rows}, err);
    }
    if (status != ST_OK) {
        return status;
    }
    return exchange_reply_page(exchange, "states", json_incref(rows),
                               page.more ? page.names[page.count - 1].text : NULL);
}

enum status state_get(struct exchange *exchange, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = ledger_head(exchange->ledger, &exchange->name, &head, err);

    if (status != ST_OK) {
        return status;
    }
    json_auto_t *holders = find_holders(exchange);
    json_auto_t *view = view_state(&exchange->name, &head, holders);
    SCOPED(safeguards) safeguards = {0};

    safeguards_read_or_warn(exchange, &safeguards);
    safeguards_add_to_state(exchange, &safeguards, &exchange->name, &head, view);
    status = count_waiting(exchange->ledger, &exchange->name, view, err);
    return status == ST_OK ? exchange_reply(exchange, json_incref(view)) : status;
}

/* The route's variant says whether it lists refusals or events. */
enum status entries_list(struct exchange *exchange, struct error *err)
{
    enum ledger_rows kind = (enum ledger_rows)exchange->route->variant;
    SCOPED(entry_page) page = {0};
    json_auto_t *rows = json_array();
    int64_t below = 0;
    enum status status = exchange_query_number(exchange, "after", 1, &below, err);

    if (status == ST_OK) {
        status = ledger_page(exchange->ledger, &exchange->name, kind, below, &page, err);
    }
    for (size_t i = 0; status == ST_OK && i < page.count; i++) {
        json_array_append_new(rows, kind == LEDGER_REFUSALS ? view_refusal(&page.rows[i])
                                                            : view_event(&page.rows[i]));
    }
    if (status == ST_OK && kind == LEDGER_REFUSALS) {
        status = mark_waiting(exchange, rows, err);
    }
    const char *key = kind == LEDGER_REFUSALS ? "refusals" : "events";
    return status == ST_OK ? exchange_reply_numbered(exchange, key, json_incref(rows), page.next)
                           : status;
}

enum status version_get(struct exchange *exchange, struct error *err)
{
    SCOPED(entry) version = {0};
    int64_t number = 0;
    enum status status = exchange_id_number(exchange, &number, err);

    if (status == ST_OK) {
        status = ledger_version(exchange->ledger, &exchange->name, number, &version, err);
    }
    return status == ST_OK ? exchange_reply(exchange, view_version(&version)) : status;
}

enum status refusal_get(struct exchange *exchange, struct error *err)
{
    SCOPED(entry) refusal = {0};
    int64_t id = 0;
    enum status status = exchange_id_number(exchange, &id, err);

    if (status == ST_OK) {
        status = ledger_refusal(exchange->ledger, &exchange->name, id, &refusal, NULL, err);
    }
    return status == ST_OK ? reply_refusal(exchange, view_refusal(&refusal), err) : status;
}

enum status refusal_explain(struct exchange *exchange, struct error *err)
{
    SCOPED(entry) event = {0};
    json_t *advice = NULL;
    enum status status = ledger_last_refusal(exchange->ledger, &exchange->name, &event, err);

    if (status == ST_OK) {
        status = ledger_advice(exchange->ledger, &exchange->name, &event, &advice, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_t *view = view_refusal(&event);
    json_object_set_new(view, "advice", advice);
    return reply_refusal(exchange, view, err);
}
