#include "backend/api/exchange.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "backend/ledger/read.h"
#include "backend/ledger/records/context_links.h"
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

enum status exchange_reply_numbered(struct exchange *exchange, const char *key, json_t *rows,
                                    int64_t next)
{
    SCOPED_FREE char *text = next == 0 ? NULL : mem_printf("%" PRId64, next);

    return exchange_reply_page(exchange, key, rows, text);
}

enum status exchange_reply_by_name(struct exchange *exchange, const char *key, const json_t *all)
{
    const char *after = http_request_query(exchange->request, "after");
    json_t *rows = json_array();
    const char *last = NULL;

    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *name = doc_text(json_array_get(all, i), "name", "");

        /* Rows of one name stay on one page, since the next starts after that name. */
        if (json_array_size(rows) >= LEDGER_PAGE_ROWS && !text_equals(name, last)) {
            return exchange_reply_page(exchange, key, rows, last);
        }
        if (after == NULL || strcmp(name, after) > 0) {
            json_array_append(rows, json_array_get(all, i));
            last = name;
        }
    }
    return exchange_reply_page(exchange, key, rows, NULL);
}

const char *query_text(const struct exchange *exchange, const char *key)
{
    const char *text = http_request_query(exchange->request, key);

    return span_of(text).len > 0 ? text : NULL;
}

enum status query_filter(struct exchange *exchange, struct filter *filter, struct error *err)
{
    int64_t now_ms = clock_wall_ms(exchange->options->log->clock);

    exchange->is_filtered = true;
    *filter = (struct filter){
        query_text(exchange, "actor"),  query_text(exchange, "kind"), INT64_MIN, INT64_MAX,
        query_text(exchange, "commit"), query_text(exchange, "job")};
    if (filter->commit != NULL && !commit_id_is_valid(filter->commit)) {
        return error_set(err, ST_INVALID,
                         "commit must be a commit's ID or the start of one, such as 3f9c2e1. `git "
                         "rev-parse NAME` gives that of a branch or a tag");
    }
    enum status status = filter_parse_time(query_text(exchange, "since"), "since", MOMENT_START,
                                           now_ms, &filter->since_ms, err);
    if (status == ST_OK) {
        status = filter_parse_time(query_text(exchange, "until"), "until", MOMENT_DAY_END, now_ms,
                                   &filter->until_ms, err);
    }
    if (status == ST_OK && filter->since_ms >= filter->until_ms) {
        return error_set(err, ST_INVALID,
                         "since is not before until, so nothing can match. Give the earlier time "
                         "as since");
    }
    return status;
}

bool query_is_exact(const struct exchange *exchange)
{
    const char *prefix = query_text(exchange, "prefix");

    return prefix != NULL && text_equals(query_text(exchange, "exact"), "true") &&
           strchr("/*", prefix[strlen(prefix) - 1]) == NULL;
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

enum status exchange_page_rows(const struct exchange *exchange, size_t *rows, struct error *err)
{
    int64_t limit = LEDGER_PAGE_ROWS;
    enum status status = exchange_query_number(exchange, "limit", 1, &limit, err);

    *rows = limit < LEDGER_PAGE_ROWS_MAX ? (size_t)limit : LEDGER_PAGE_ROWS_MAX;
    return status;
}

enum status exchange_id_number(const struct exchange *exchange, int64_t *number, struct error *err)
{
    return parse_number(exchange->id, "the number in the path", 1, number, err);
}

/* A number may also come as a string of digits. */
static enum status read_number(const json_t *value, const struct parameter *parameter,
                               struct error *err)
{
    SCOPED(buf) dumped = {0};

    assert(parameter->number != NULL || parameter->expect != NULL);
    doc_dump(value, &dumped);
    const char *text = json_is_string(value) ? json_string_value(value) : buf_text(&dumped);
    return parameter->number != NULL
               ? parse_number(text, parameter->name, 1, parameter->number, err)
               : parse_number(text, parameter->name, 0, parameter->expect, err);
}

static enum status read_value(const json_t *value, const struct parameter *parameter,
                              struct error *err)
{
    const char **text = parameter->text != NULL ? parameter->text : parameter->reason;
    bool *flag = parameter->flag != NULL ? parameter->flag : parameter->dry_run;

    if (text != NULL) {
        *text = json_string_value(value);
        return *text != NULL ? ST_OK
                             : error_set(err, ST_INVALID, "%s must be a string", parameter->name);
    }
    if (flag != NULL) {
        *flag = json_is_true(value);
        return json_is_boolean(value)
                   ? ST_OK
                   : error_set(err, ST_INVALID, "%s must be true or false", parameter->name);
    }
    if (parameter->json != NULL) {
        *parameter->json = value;
        return ST_OK;
    }
    return read_number(value, parameter, err);
}

enum status parameters_read(const json_t *object, const struct parameter *parameters, size_t count,
                            struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        const struct parameter *row = &parameters[i];
        const json_t *value = json_object_get(object, row->name);
        bool is_given = value != NULL && (!json_is_null(value) || row->dry_run != NULL);

        if (is_given && read_value(value, row, err) != ST_OK) {
            return ST_INVALID;
        }
        if (!is_given && row->required) {
            return error_set(err, ST_INVALID, "the body names no %s. Send {\"%s\": NUMBER}",
                             row->name, row->name);
        }
        if (row->reason != NULL && span_of(*row->reason).len > REASON_MAX_BYTES) {
            return error_set(err, ST_INVALID, "the %s is over %d bytes. Shorten it", row->name,
                             REASON_MAX_BYTES);
        }
    }
    return ST_OK;
}

enum status exchange_read_body(const struct exchange *exchange, const struct parameter *parameters,
                               size_t count, struct error *err)
{
    SCOPED(buf) names = {0};
    size_t known = 0;

    for (size_t i = 0; i < count; i++) {
        const struct parameter *row = &parameters[i];
        const char *in_query = http_request_query(exchange->request, row->name);

        known += json_object_get(exchange->document, row->name) != NULL;
        buf_printf(&names, "%s%s", names.len > 0 ? ", " : "", row->name);
        if (row->reason != NULL) {
            *row->reason = in_query;
        }
        if (row->expect != NULL &&
            exchange_query_number(exchange, row->name, 0, row->expect, err) != ST_OK) {
            return ST_INVALID;
        }
        if (row->dry_run != NULL && in_query != NULL) {
            return error_set(err, ST_INVALID, "dry_run must be true or false, and in the body");
        }
    }
    if (known < json_object_size(exchange->document)) {
        return error_set(err, ST_INVALID, "the body has an unknown member. This route takes: %s",
                         count > 0 ? buf_text(&names) : "none");
    }
    return parameters_read(exchange->document, parameters, count, err);
}

enum status exchange_reason(const struct exchange *exchange, const char **reason, struct error *err)
{
    return exchange_read_body(exchange, &(struct parameter){"reason", .reason = reason}, 1, err);
}

/* Whoever is given such an address is to speak HTTPS, whatever a proxy then speaks to us. */
char *exchange_public_url(const struct exchange *exchange, const char *path)
{
    struct buf url = {0};

    if (exchange->options->public_url != NULL) {
        buf_add_text(&url, exchange->options->public_url);
    } else {
        buf_add_text(&url, "https://");
        text_add_url_encoded(&url, span_of(http_request_header(exchange->request, "Host")), ":[]");
    }
    buf_add_text(&url, path);
    return buf_detach(&url);
}
