#include "backend/api/access.h"
#include "backend/api/handlers.h"
#include "backend/api/safeguards.h"
#include "backend/api/view.h"
#include "backend/insight/index/list.h"
#include "backend/ledger/lock/locking.h"
#include "backend/runs/drift/drift.h"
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

static json_t *view_states(struct exchange *exchange, struct state_list *list)
{
    const struct states_page *page = &list->page;
    json_auto_t *holders = find_holders(exchange);
    json_t *rows = json_array();

    if (!list->has_safeguards) {
        safeguards_read_or_warn(exchange, &list->safeguards);
    }
    for (size_t i = 0; i < page->count; i++) {
        json_t *row = view_state(&page->names[i], &page->heads[i], holders);

        safeguards_add_to_state(exchange, &list->safeguards, &page->names[i], &page->heads[i], row);
        if (list->counts_waiting) {
            doc_set_number(row, "waiting_refusals", list->waiting[i]);
        }
        json_array_append_new(rows, row);
    }
    return rows;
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
    SCOPED(state_list) list = {
        .counts_waiting = text_equals(http_request_query(exchange->request, "refusals"), "true"),
        .wants_runs = exchange->options->drift != NULL};
    const struct states_page *page = &list.page;
    enum status status = query.after == NULL ? ST_OK : name_parse(after_text, &after, err);

    if (status == ST_OK) {
        status = exchange_page_rows(exchange, &query.limit, err);
    }
    if (status == ST_OK) {
        status = list_states(exchange->options->index, &query, &list, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_auto_t *rows = view_states(exchange, &list);

    if (list.wants_runs && page->count > 0 &&
        drift_add_to_states(exchange->options->drift, &list, rows, err) != ST_OK) {
        exchange_warn(exchange, "the list does not show drift: %s", err->message);
    }
    return exchange_reply_page(exchange, "states", json_incref(rows),
                               page->more ? page->names[page->count - 1].text : NULL);
}

enum status state_get(struct exchange *exchange, struct error *err)
{
    SCOPED(state_list) list = {.counts_waiting = true};
    enum status status =
        list_one_state(exchange->ledger, exchange->options->index, &exchange->name, &list, err);

    if (status != ST_OK) {
        return status;
    }
    json_auto_t *rows = view_states(exchange, &list);
    return exchange_reply(exchange, json_incref(json_array_get(rows, 0)));
}

enum status events_list(struct exchange *exchange, struct error *err)
{
    SCOPED(entry_page) page = {0};
    json_auto_t *rows = json_array();
    int64_t below = 0;
    enum status status = exchange_query_number(exchange, "after", 1, &below, err);

    if (status == ST_OK) {
        status = ledger_page(exchange->ledger, &exchange->name, LEDGER_EVENTS, below, &page, err);
    }
    for (size_t i = 0; status == ST_OK && i < page.count; i++) {
        json_array_append_new(rows, view_event(&page.rows[i]));
    }
    return status == ST_OK
               ? exchange_reply_numbered(exchange, "events", json_incref(rows), page.next)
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
