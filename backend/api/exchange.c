#include "backend/api/exchange.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "backend/ledger/read.h"
#include "base/budget.h"
#include "base/text.h"

enum {
    REASON_MAX_BYTES = 1024,
    /* With the next, this keeps a warning within the 4 KiB that proxies allow for headers. */
    WARNING_LINE_SIZE = 400,
    WARNING_FULL_BYTES = 1500,
};

bool exchange_is_awaited(void *exchange)
{
    return http_request_is_awaited(((struct exchange *)exchange)->request);
}

void exchange_warn(struct exchange *exchange, const char *format, ...)
{
    char line[WARNING_LINE_SIZE];
    SCOPED(buf) valid = {0};
    va_list args;

    if (exchange->warning.len >= WARNING_FULL_BYTES) {
        return;
    }
    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    buf_add_text(&valid, exchange->warning.len > 0 ? "\n" : "");
    text_add_printable(&valid, span_of(line));
    text_add_url_encoded(&exchange->warning, buf_span(&valid), " /`?*:");
}

enum status exchange_reply(struct exchange *exchange, json_t *body)
{
    http_reply_json(&exchange->request->reply, 200, body);
    json_decref(body);
    return ST_OK;
}

enum status exchange_reply_large(struct exchange *exchange, json_t *body, struct error *err)
{
    size_t len = json_dumpb(body, NULL, 0, JSON_COMPACT);
    enum status status = budget_grow(&exchange->request->reply.body, len + 1, err);

    if (status != ST_OK) {
        json_decref(body);
        return status;
    }
    return exchange_reply(exchange, body);
}

enum status exchange_reply_page(struct exchange *exchange, const char *key, json_t *rows,
                                const char *next)
{
    exchange->found_nothing = json_array_size(rows) == 0;
    return exchange_reply(
        exchange, json_pack("{so so}", key, rows, "next", next ? doc_string(next) : json_null()));
}

enum status exchange_reply_by_name(struct exchange *exchange, const char *key, const json_t *all)
{
    const char *after = http_request_query(exchange->request, "after");
    json_t *rows = json_array();
    const char *last = NULL;

    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *name = doc_text(json_array_get(all, i), "name", "");

        if (json_array_size(rows) == LEDGER_PAGE_ROWS) {
            return exchange_reply_page(exchange, key, rows, last);
        }
        if (after == NULL || strcmp(name, after) > 0) {
            json_array_append(rows, json_array_get(all, i));
            last = name;
        }
    }
    return exchange_reply_page(exchange, key, rows, NULL);
}

static enum status parse_number(const char *text, const char *what, int64_t min, int64_t *number,
                                struct error *err)
{
    int64_t value = 0;

    if (!text_to_number(span_of(text), TFSTATE_SERIAL_MAX, &value) || value < min) {
        return error_set(err, ST_INVALID, "%s must be a whole number from %" PRId64 " up", what,
                         min);
    }
    *number = value;
    return ST_OK;
}

enum status exchange_query_number(const struct exchange *exchange, const char *key, int64_t min,
                                  int64_t *number, struct error *err)
{
    const char *text = http_request_query(exchange->request, key);

    return text == NULL ? ST_OK : parse_number(text, key, min, number, err);
}

enum status exchange_body_number(const struct exchange *exchange, const char *key, int64_t min,
                                 int64_t *number, struct error *err)
{
    const json_t *value = json_object_get(exchange->document, key);
    SCOPED(buf) dumped = {0};

    if (value == NULL || json_is_null(value)) {
        return ST_OK;
    }
    doc_dump(value, &dumped);
    return parse_number(doc_text(exchange->document, key, buf_text(&dumped)), key, min, number,
                        err);
}

enum status exchange_id_number(const struct exchange *exchange, int64_t *number, struct error *err)
{
    return parse_number(exchange->id, "the number in the path", 1, number, err);
}

enum status exchange_body_text(const struct exchange *exchange, const char *key, const char **text,
                               struct error *err)
{
    const json_t *value = json_object_get(exchange->document, key);

    if (value != NULL && !json_is_null(value) && !json_is_string(value)) {
        return error_set(err, ST_INVALID, "%s must be a string", key);
    }
    *text = doc_text(exchange->document, key, *text);
    return ST_OK;
}

enum status exchange_check_members(const struct exchange *exchange, const char *const *known,
                                   struct error *err)
{
    SCOPED(buf) list = {0};
    size_t present = 0;

    for (; *known != NULL; known++) {
        present += json_object_get(exchange->document, *known) != NULL;
        buf_printf(&list, "%s%s", list.len > 0 ? ", " : "", *known);
    }
    if (present < json_object_size(exchange->document)) {
        return error_set(err, ST_INVALID, "the body has an unknown member. This route takes: %s",
                         buf_text(&list));
    }
    return ST_OK;
}

enum status exchange_body_reason(const struct exchange *exchange, const char *key,
                                 const char **reason, struct error *err)
{
    enum status status = exchange_body_text(exchange, key, reason, err);

    if (status == ST_OK && span_of(*reason).len > REASON_MAX_BYTES) {
        return error_set(err, ST_INVALID, "the %s is over %d bytes. Shorten it", key,
                         REASON_MAX_BYTES);
    }
    return status;
}

enum status exchange_reason(const struct exchange *exchange, const char **reason, struct error *err)
{
    *reason = http_request_query(exchange->request, "reason");
    return exchange_body_reason(exchange, "reason", reason, err);
}

enum status exchange_dry_run(const struct exchange *exchange, bool *dry_run, struct error *err)
{
    const json_t *value = json_object_get(exchange->document, "dry_run");

    if ((value != NULL && !json_is_boolean(value)) ||
        http_request_query(exchange->request, "dry_run") != NULL) {
        return error_set(err, ST_INVALID, "dry_run must be true or false, and in the body");
    }
    *dry_run = json_is_true(value);
    return ST_OK;
}
