/* A state's versions, with what each changed, and the audit timeline of all states. */
#include <inttypes.h>

#include "backend/api/access.h"
#include "backend/api/handlers.h"
#include "backend/api/view.h"
#include "backend/auth/token_table.h"
#include "backend/insight/audit.h"
#include "backend/insight/audit_csv.h"
#include "backend/insight/blame.h"
#include "backend/ledger/follow.h"
#include "backend/ledger/pin.h"
#include "backend/ledger/read.h"
#include "base/text.h"

enum {
    /* A filter that takes few versions gives a short page after looking at this many pages. */
    SCANNED_PAGES_MAX = 10,
    AUDIT_PAGE_ROWS_MAX = 1000,
    CSV_ROWS_MAX = 100000,
};

/* An empty member, as a form sends, counts as none. */
static const char *query_text(const struct exchange *exchange, const char *key)
{
    const char *text = http_request_query(exchange->request, key);

    return span_of(text).len > 0 ? text : NULL;
}

static enum status read_filter(const struct exchange *exchange, struct filter *filter,
                               struct error *err)
{
    int64_t now_ms = clock_wall_ms(exchange->options->log->clock);

    *filter = (struct filter){query_text(exchange, "actor"), query_text(exchange, "kind"),
                              INT64_MIN, INT64_MAX};
    enum status status =
        filter_parse_time(query_text(exchange, "since"), "since", now_ms, &filter->since_ms, err);
    return status == ST_OK ? filter_parse_time(query_text(exchange, "until"), "until", now_ms,
                                               &filter->until_ms, err)
                           : status;
}

/* Adds what the filter takes of the page below `*below`, and moves that on: to 0 at the end. */
static enum status add_versions(struct exchange *exchange, const struct filter *filter,
                                int64_t *below, json_t *rows, struct error *err)
{
    SCOPED(entry_page) page = {0};
    enum status status =
        ledger_page(exchange->ledger, &exchange->name, LEDGER_VERSIONS, *below, &page, err);

    *below = page.next;
    for (size_t i = 0; status == ST_OK && i < page.count; i++) {
        if (json_array_size(rows) == LEDGER_PAGE_ROWS) {
            *below = page.rows[i].number + 1;
            break;
        }
        if (filter_takes(filter, page.rows[i].record)) {
            json_array_append_new(rows, view_version(&page.rows[i]));
        }
    }
    return status;
}

static enum status mark_pins(struct exchange *exchange, json_t *rows, struct error *err)
{
    json_auto_t *pins = NULL;
    enum status status = ledger_pins(exchange->ledger, &exchange->name, &pins, err);

    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);

        if (doc_has_number(pins, doc_number(row, "version", 0))) {
            doc_set_flag(row, "pinned", true);
        }
    }
    return status;
}

enum status versions_list(struct exchange *exchange, struct error *err)
{
    json_auto_t *rows = json_array();
    struct filter filter;
    int64_t below = 0;
    enum status status = read_filter(exchange, &filter, err);

    if (status == ST_OK) {
        status = exchange_query_number(exchange, "after", 1, &below, err);
    }
    for (int pages = 1; status == ST_OK; pages++) {
        status = add_versions(exchange, &filter, &below, rows, err);
        if (below == 0 || json_array_size(rows) == LEDGER_PAGE_ROWS || pages == SCANNED_PAGES_MAX) {
            break;
        }
    }
    if (status == ST_OK) {
        status = mark_pins(exchange, rows, err);
    }
    if (status != ST_OK) {
        return status;
    }
    SCOPED_FREE char *next = below == 0 ? NULL : mem_printf("%" PRId64, below);
    blame_add_counts(exchange->options->index, &exchange->name, rows);
    return exchange_reply_page(exchange, "versions", json_incref(rows), next);
}

static json_t *view_audited(const json_t *row)
{
    static const char *const of_system[] = {"name", "grants", "expires"};
    const char *journal = doc_text(row, "journal", "");
    SCOPED(entry) entry = {
        .number = doc_number(row, "number", 0),
        .record = doc_parse(span_of(doc_text(row, "record", ""))),
        .damage = mem_strdup(doc_text(row, "damage", NULL)),
    };
    struct name state;
    struct error none;
    bool of_state = name_parse(doc_text(row, "state", ""), &state, &none) == ST_OK;
    SCOPED_FREE char *versions = of_state ? ledger_journal_of(&state, true) : NULL;
    json_t *view = text_equals(journal, versions) ? view_version(&entry) : view_event(&entry);

    doc_set_text(view, "journal", journal);
    doc_set_text(view, "state", of_state ? state.text : NULL);
    for (size_t i = 0; !of_state && i < COUNT_OF(of_system); i++) {
        doc_copy_member(view, entry.record, of_system[i]);
    }
    if (json_object_get(view, "imported_at") != NULL) {
        doc_set_text(view, "original_time", doc_text(entry.record, "time", NULL));
        doc_set_time(view, "time", doc_number(row, "time", 0));
    }
    return view;
}

static bool may_audit(void *exchange, const char *name)
{
    return access_allows(exchange, ACTION_AUDIT, name);
}

static enum status reply_csv(struct exchange *exchange, const json_t *entries, const char *next,
                             struct error *err)
{
    struct http_reply *reply = &exchange->request->reply;

    /* A file that was cut short would pass for the whole. */
    if (next != NULL) {
        return error_refuse(err, CAUSE_TOO_LARGE,
                            "over %d entries match. Narrow them with since and until, or use "
                            "`tfledger audit --format csv`, which has no limit",
                            CSV_ROWS_MAX);
    }
    reply->status = 200;
    http_reply_add_header(reply, "Content-Type", "text/csv; charset=utf-8");
    http_reply_add_header(reply, "Content-Disposition", "attachment; filename=\"audit.csv\"");
    audit_csv_add_heading(&reply->body);
    audit_csv_add_rows(&reply->body, entries);
    return ST_OK;
}

static enum status read_audit_query(struct exchange *exchange, bool *csv, struct audit_query *query,
                                    struct error *err)
{
    const char *format = query_text(exchange, "format");
    int64_t limit = LEDGER_PAGE_ROWS;
    enum status status = exchange_query_number(exchange, "limit", 1, &limit, err);

    *csv = text_equals(format, "csv");
    if (format != NULL && !*csv && !text_equals(format, "json")) {
        return error_set(err, ST_INVALID, "format must be json or csv");
    }
    limit = limit < AUDIT_PAGE_ROWS_MAX ? limit : AUDIT_PAGE_ROWS_MAX;
    *query = (struct audit_query){
        .prefix = query_text(exchange, "prefix"),
        .after = query_text(exchange, "after"),
        .caller = exchange->caller.actor,
        .may_see = {may_audit, exchange},
        .system = access_allows(exchange, ACTION_ADMIN, NULL) ? TOKENS_JOURNAL : NULL,
        .rows_max = *csv ? CSV_ROWS_MAX : limit,
    };
    return status == ST_OK ? read_filter(exchange, &query->filter, err) : status;
}

enum status audit_list(struct exchange *exchange, struct error *err)
{
    json_auto_t *found = NULL;
    struct audit_query query;
    bool csv = false;
    enum status status = read_audit_query(exchange, &csv, &query, err);

    if (status == ST_OK) {
        status = audit_find(exchange->options->index, &query, &found, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_t *entries = json_object_get(found, "entries");
    const char *next = doc_text(found, "next", NULL);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_array_set_new(entries, i, view_audited(json_array_get(entries, i)));
    }
    return csv ? reply_csv(exchange, entries, next, err)
               : exchange_reply_page(exchange, "entries", json_incref(entries), next);
}
