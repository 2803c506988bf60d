/* The routes that roll back to a time all the states that a pattern covers. Each request does a
 * bounded part, and the caller asks for the next. The only thing kept between them is the freeze.
 */
#include <string.h>

#include "backend/api/handlers.h"
#include "backend/api/rollback_rows.h"
#include "backend/ledger/lock/locking.h"
#include "backend/ledger/recover/rollback_freeze.h"
#include "base/moment.h"
#include "base/text.h"
#include "base/units.h"

static int64_t wall_now_ms(const struct exchange *exchange)
{
    return clock_wall_ms(ledger_options_of(exchange->ledger)->clock);
}

static enum status complete_scope(const struct exchange *exchange, const char *at,
                                  struct rollback_scope *scope, struct error *err)
{
    struct name pattern;

    /* A script's unset variable must not widen the rollback to everybody's work. */
    if (text_equals(scope->actor, "") || text_equals(scope->job, "")) {
        return error_set(err, ST_INVALID,
                         "the actor or the job is empty. Name one, or leave it out to take back "
                         "everybody's work");
    }
    scope->pattern = exchange->name.text;
    return name_pattern_parse(scope->pattern, &pattern, err) == ST_OK
               ? moment_parse(at != NULL ? at : "", "the time", MOMENT_END, wall_now_ms(exchange),
                              &scope->at_ms, err)
               : ST_INVALID;
}

static bool has_asterisk(const struct rollback_scope *scope)
{
    return strchr(scope->pattern, '*') != NULL;
}

static enum status reply_with_rows(struct exchange *exchange, const struct rollback_scope *scope,
                                   const struct rollback_freeze *freeze, json_t *reply,
                                   struct error *err)
{
    SCOPED_FREE char *command = rollback_scope_command(scope);
    SCOPED(holder) holder = {0};

    doc_set_time(reply, "at", scope->at_ms);
    doc_set_text(reply, "command", command);
    if (freeze->record.json != NULL) {
        freeze_as_holder(exchange->ledger, freeze->record, &holder);
        json_object_set_new(reply, "freeze", holder_describe(&holder));
        doc_set_flag(reply, "owns_freeze", freeze->is_own);
    }
    return exchange_reply_large(exchange, reply, err);
}

/* One name is read directly, since a listing may lack a new state. */
static enum status list_next_states(struct exchange *exchange, const struct rollback_scope *scope,
                                    struct states_page *page, struct error *err)
{
    const char *after_text = query_text(exchange, "after");
    struct name after;
    struct states_query query = {
        .pattern = scope->pattern, .after = after_text != NULL ? &after : NULL, .all = true};

    if (!has_asterisk(scope)) {
        return ledger_head(exchange->ledger, &exchange->name,
                           states_page_add(page, &exchange->name), err);
    }
    if (after_text != NULL && name_parse(after_text, &after, err) != ST_OK) {
        return error_set(err, ST_INVALID, "after must be the `next` of the page before");
    }
    enum status status = ledger_states(exchange->ledger, &query, page, err);
    if (status == ST_OK && page->count == 0 && after_text == NULL) {
        return error_refuse(err, CAUSE_NO_STATE,
                            "no state matches %s. `tfledger list` shows those that exist",
                            scope->pattern);
    }
    return status;
}

enum status rollback_preview(struct exchange *exchange, struct error *err)
{
    SCOPED(states_page) page = {0};
    SCOPED(rollback_freeze) freeze = {0};
    json_auto_t *locks = NULL;
    json_auto_t *rows = json_array();
    struct rollback_batch batch = {exchange, .states = &page,
                                   .scope.actor = http_request_query(exchange->request, "actor"),
                                   .scope.job = http_request_query(exchange->request, "job")};
    enum status status = complete_scope(exchange, query_text(exchange, "at"), &batch.scope, err);

    if (status == ST_OK) {
        status = list_next_states(exchange, &batch.scope, &page, err);
    }
    if (status == ST_OK) {
        status =
            rollback_freeze_find(&freeze, exchange->ledger, &batch.scope, &exchange->actor, err);
    }
    if (status == ST_OK && ledger_locks(exchange->ledger, false, &locks, err) != ST_OK) {
        exchange_warn(exchange, "applies may be under way, and cannot be listed: %s", err->message);
    }
    batch.locks = locks;
    if (status != ST_OK || (status = rollback_rows_add(&batch, rows, err)) != ST_OK) {
        return status;
    }
    size_t count = json_array_size(rows);
    const char *next = count < page.count || page.more ? page.names[count - 1].text : NULL;
    return reply_with_rows(exchange, &batch.scope, &freeze,
                           json_pack("{sO ss?}", "states", rows, "next", next), err);
}

static enum status read_expected_states(const struct rollback_batch *batch,
                                        struct states_page *page, struct error *err)
{
    const char *name = NULL;
    json_t *version = NULL;

    if (!json_is_object(batch->expect) || json_object_size(batch->expect) > LEDGER_PAGE_ROWS) {
        return error_set(err, ST_INVALID,
                         "expect must be an object with up to %d states of the preview, each "
                         "with its `head`",
                         LEDGER_PAGE_ROWS);
    }
    json_object_foreach ((json_t *)batch->expect, name, version) {
        struct name parsed;

        if (name_parse(name, &parsed, err) != ST_OK || !text_equals(parsed.text, name) ||
            !name_pattern_covers(batch->scope.pattern, name) || !json_is_integer(version) ||
            json_integer_value(version) < 0) {
            return error_set(err, ST_INVALID,
                             "each member of expect must be a state that %s covers, with the "
                             "number of its current version",
                             batch->scope.pattern);
        }
        states_page_add(page, &parsed);
    }
    return ST_OK;
}

static bool are_all_done(const json_t *rows, size_t count)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        count -= !text_equals(field_get_text(json_array_get(rows, i), "outcome"), "failed");
    }
    return count == 0;
}

/* The rollbacks are the caller's work since the freeze began, which may be in an earlier run. */
static char *make_undo_command(const struct exchange *exchange,
                               const struct rollback_freeze *freeze)
{
    struct rollback_scope undo = {exchange->name.text, wall_now_ms(exchange) - 1,
                                  .actor = exchange->actor.name};

    if (freeze->is_own && freeze->record.by.time != NULL) {
        units_parse_time(freeze->record.by.time, &undo.at_ms);
    }
    return rollback_scope_command(&undo);
}

enum status rollback_perform(struct exchange *exchange, struct error *err)
{
    SCOPED(states_page) page = {0};
    SCOPED(rollback_freeze) freeze = {0};
    json_auto_t *locks = NULL;
    json_auto_t *rows = json_array();
    struct rollback_batch batch = {exchange, .states = &page};
    const char *at = NULL;
    bool more = false;
    const struct parameter body[] = {
        {"at", .text = &at},
        {"actor", .text = &batch.scope.actor},
        {"job", .text = &batch.scope.job},
        {"expect", .json = &batch.expect},
        {"more", .flag = &more},
        {"reason", .reason = &batch.reason},
    };

    /* The preview's address must not pass for a narrowed rollback. */
    if (query_text(exchange, "actor") != NULL || query_text(exchange, "job") != NULL) {
        return error_set(err, ST_INVALID, "send the actor and the job in the body");
    }
    if (exchange_read_body(exchange, body, COUNT_OF(body), err) != ST_OK ||
        complete_scope(exchange, at, &batch.scope, err) != ST_OK ||
        read_expected_states(&batch, &page, err) != ST_OK) {
        return ST_INVALID;
    }
    /* The server's own lock is enough to hold one state. */
    enum status status =
        has_asterisk(&batch.scope)
            ? rollback_freeze_set(&freeze, exchange->ledger, &batch.scope, &exchange->actor, err)
            : ST_OK;
    SCOPED_FREE char *undo = make_undo_command(exchange, &freeze);

    /* Listed after the freeze and before the heads are read, so that no apply is missed. */
    if (status == ST_OK && (status = ledger_locks(exchange->ledger, true, &locks, err)) == ST_OK) {
        batch.locks = locks;
        status = rollback_rows_add(&batch, rows, err);
    }
    if (status == ST_OK && !more && are_all_done(rows, page.count)) {
        status = rollback_freeze_end(&freeze, exchange->ledger, &exchange->actor, err);
    }
    return status == ST_OK
               ? reply_with_rows(exchange, &batch.scope, &freeze,
                                 json_pack("{sO ss}", "states", rows, "undo", undo), err)
               : status;
}
