#include "backend/ledger/recover/change.h"
#include "backend/api/handlers.h"
#include "backend/api/routes.h"
#include "backend/api/view.h"
#include "backend/ledger/recover/earlier_version.h"
#include "backend/ledger/recover/import.h"
#include "base/text.h"
#include "base/units.h"

static struct change_request request_of(const struct exchange *exchange)
{
    return (struct change_request){&exchange->name, exchange->actor, NULL, CHANGE_ANY_HEAD};
}

/* For a route that takes only these two. */
static enum status read_request(struct exchange *exchange, struct change_request *request,
                                struct error *err)
{
    const struct parameter body[] = {{"expect", .expect = &request->expect},
                                     {"reason", .reason = &request->reason}};

    *request = request_of(exchange);
    return exchange_read_body(exchange, body, COUNT_OF(body), err);
}

enum status change_reply_version(struct exchange *exchange, const struct entry *version)
{
    json_t *view = view_version(version);

    if (doc_flag(version->record, "encrypted")) {
        doc_set_text(view, "warning",
                     "OpenTofu encrypted this state, so its serial could not be raised and a saved "
                     "plan may still apply. Discard every saved plan of this state");
    }
    doc_set_number(exchange->log_fields, "version", version->number);
    return exchange_reply(exchange, view);
}

/* A rollback, or with the route's variant the adoption of a refusal. */
enum status change_make_current(struct exchange *exchange, struct error *err)
{
    bool adopts = exchange->route->variant;
    struct change_request request = request_of(exchange);
    SCOPED(entry) appended = {0};
    int64_t number = 0;
    const struct parameter body[] = {
        {adopts ? "refusal" : "version", .number = &number, .required = true},
        {"expect", .expect = &request.expect},
        {"reason", .reason = &request.reason},
    };
    enum status status = exchange_read_body(exchange, body, COUNT_OF(body), err);

    if (status == ST_OK) {
        status = adopts ? ledger_adopt(exchange->ledger, &request, number, &appended, err)
                        : ledger_rollback(exchange->ledger, &request, number, &appended, err);
    }
    return status == ST_OK ? change_reply_version(exchange, &appended) : status;
}

/* The version that an undo would bring back, or with the route's variant the one at a time. */
enum status earlier_version_get(struct exchange *exchange, struct error *err)
{
    bool by_time = exchange->route->variant;
    const char *time = http_request_query(exchange->request, "time");
    SCOPED(earlier_version) found = {0};
    enum status status =
        by_time ? ledger_version_at(exchange->ledger, &exchange->name, time != NULL ? time : "",
                                    &found, err)
                : ledger_version_to_undo(exchange->ledger, &exchange->name, &found, err);

    if (status != ST_OK) {
        return status;
    }
    json_t *view = json_pack("{so}", "to", view_version(&found.version));
    doc_set_number(view, "head", found.head);
    if (by_time) {
        doc_set_time(view, "at", found.at_ms);
    }
    if (found.uncertain) {
        doc_set_text(view, "warning",
                     "a later version's record is damaged, so this is only the nearest sound one. "
                     "Check it against `tfledger history`");
    }
    return exchange_reply(exchange, view);
}

enum status change_undo(struct exchange *exchange, struct error *err)
{
    struct change_request request;
    SCOPED(earlier_version) found = {0};
    SCOPED(entry) appended = {0};
    enum status status = read_request(exchange, &request, err);

    if (status == ST_OK) {
        status = ledger_version_to_undo(exchange->ledger, &exchange->name, &found, err);
    }
    if (status != ST_OK) {
        return status;
    }
    /* The version was chosen before the lock was taken. */
    if (request.expect == CHANGE_ANY_HEAD) {
        request.expect = found.head;
    }
    status = ledger_rollback(exchange->ledger, &request, found.version.number, &appended, err);
    return status == ST_OK ? change_reply_version(exchange, &appended) : status;
}

enum status change_delete(struct exchange *exchange, struct error *err)
{
    struct change_request request;
    SCOPED(entry) appended = {0};
    enum status status = read_request(exchange, &request, err);

    if (status == ST_OK) {
        status = ledger_delete(exchange->ledger, &request, DELETE_ANY, &appended, err);
    }
    return status == ST_OK ? change_reply_version(exchange, &appended) : status;
}

/* A mistyped `more` must not make an old version current. */
static enum status read_switch(const struct exchange *exchange, const char *key, bool *on,
                               struct error *err)
{
    const char *text = http_request_query(exchange->request, key);

    *on = text_equals(text, "true");
    return text == NULL || *on || text_equals(text, "false")
               ? ST_OK
               : error_set(err, ST_INVALID, "%s must be true or false", key);
}

/* Without a body, it imports a deletion. */
enum status change_import(struct exchange *exchange, struct error *err)
{
    const char *time = http_request_query(exchange->request, "time");
    const char *context_text = query_text(exchange, "context");
    json_auto_t *context = context_text == NULL ? NULL : doc_parse(span_of(context_text));
    struct import_version version = {
        .context = context_decode(context),
        .source = http_request_query(exchange->request, "source"),
        .id = http_request_query(exchange->request, "id"),
        .actor = http_request_query(exchange->request, "actor"),
        .content = exchange->route->body == BODY_STATE ? &exchange->content : NULL,
    };
    struct change_request request;
    SCOPED(entry) appended = {0};
    enum status status = read_request(exchange, &request, err);

    if (status == ST_OK && time != NULL && !units_parse_time(time, &version.time_ms)) {
        status = error_set(err, ST_INVALID, "time must be like 2026-01-31T09:30:00Z");
    }
    if (status == ST_OK && context_text != NULL && version.context.json == NULL) {
        status = error_set(err, ST_INVALID, "context must be a JSON object, as a version has it");
    }
    if (status == ST_OK) {
        status = read_switch(exchange, "more", &version.more, err);
    }
    if (status == ST_OK) {
        status = read_switch(exchange, "force", &version.force, err);
    }
    if (status == ST_OK) {
        status = ledger_import(exchange->ledger, &request, &version, &appended, err);
    }
    if (status != ST_OK) {
        return status;
    }
    doc_set_number(exchange->log_fields, "version", appended.number);
    return exchange_reply(exchange, view_version(&appended));
}
