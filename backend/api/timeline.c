/* The audit timeline of all states. */
#include "backend/api/access.h"
#include "backend/api/handlers.h"
#include "backend/api/view.h"
#include "backend/auth/tokens.h"
#include "backend/insight/audit_csv.h"
#include "backend/insight/index/audit.h"
#include "backend/journal/label.h"
#include "backend/journal/rewinds.h"
#include "backend/ledger/access_log/access_log.h"
#include "backend/ledger/read.h"
#include "backend/workspaces/records.h"
#include "base/text.h"

enum {
    CSV_ROWS_MAX = 100000,
};

/* A gap is about all states, so only an auditor of all is told whose it is. */
static json_t *view_access(const struct exchange *exchange, const struct entry *row)
{
    json_t *view = row->damage != NULL ? view_event(row) : json_copy(row->record);
    json_t *context = record_describe_context(row->record);

    doc_set_number(view, "id", row->number / ACCESS_ROWS_MAX);
    doc_set_number(view, "row", row->number % ACCESS_ROWS_MAX + 1);
    doc_set_text(view, "journal", ACCESS_JOURNAL);
    if (context != NULL) {
        json_object_set_new(view, "context", context);
    }
    if (kind_of(view) == KIND_GAP && !access_allows(exchange, ACTION_AUDIT, NULL)) {
        json_object_del(view, "actor");
        json_object_del(view, "count");
        json_object_del(view, "node");
    }
    return view;
}

static json_t *view_audited(const struct exchange *exchange, const json_t *row)
{
    static const char *const of_system[] = {
        "name", "grants", "expires", "person", "description", "old_secret_expires", "repository"};
    static const char *const of_rewinds[] = {"of_journal", "lost_head", "count", "losses"};
    const char *journal = doc_text(row, "journal", "");
    SCOPED(entry) entry = {
        .number = doc_number(row, "number", 0),
        .record = doc_parse(span_of(doc_text(row, "record", ""))),
        .damage = mem_strdup(doc_text(row, "damage", NULL)),
    };
    if (text_equals(journal, ACCESS_JOURNAL)) {
        return view_access(exchange, &entry);
    }
    struct name state;
    struct error none;
    bool of_state = name_parse(doc_text(row, "state", ""), &state, &none) == ST_OK;
    json_t *view = of_state && text_equals(journal, versions_of(&state).text) ? view_version(&entry)
                   : of_state && text_equals(journal, runs_of(&state).text)
                       ? view_run_record(&entry)
                       : view_event(&entry);

    doc_set_text(view, "journal", journal);
    doc_set_text(view, "state", of_state ? state.text : NULL);
    for (size_t i = 0; !of_state && i < COUNT_OF(of_system); i++) {
        doc_copy_member(view, entry.record, of_system[i]);
    }
    for (size_t i = 0; text_equals(journal, REWINDS_JOURNAL) && i < COUNT_OF(of_rewinds); i++) {
        doc_copy_member(view, entry.record, of_rewinds[i]);
    }
    if (text_equals(journal, REPAIRS_JOURNAL)) {
        doc_copy_member(view, entry.record, "source");
        doc_copy_member(view, entry.record, "count");
        doc_copy_member(view, entry.record, "repaired");
    }
    if (text_equals(journal, SAFEGUARDS_JOURNAL)) {
        doc_copy_member(view, entry.record, "stack");
        doc_copy_member(view, entry.record, "damaged");
    }
    if (text_equals(journal, WORKSPACES_JOURNAL)) {
        doc_copy_member(view, entry.record, "changed");
        doc_copy_member(view, entry.record, "source");
        doc_copy_member(view, entry.record, "entries");
        if (kind_of(entry.record) == KIND_WORKSPACE_ACCEPT) {
            doc_set_number(view, "damaged", workspace_record_decode(entry.record).row.settled_at);
        }
        doc_copy_member(view, json_object_get(entry.record, "row"), "settings");
    }
    return view;
}

static void view_all_audited(const struct exchange *exchange, json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_array_set_new(entries, i, view_audited(exchange, json_array_get(entries, i)));
    }
}

static enum status reply_csv(struct exchange *exchange, const json_t *entries, const char *next,
                             struct error *err)
{
    struct http_reply *reply = &exchange->request->reply;

    /* A file that was cut short would pass for the whole. */
    if (next != NULL) {
        return error_refuse(err, CAUSE_TOO_LARGE,
                            "over %d rows match. Narrow them with since and until, or use "
                            "`tfledger audit --format csv`, which has no limit",
                            CSV_ROWS_MAX);
    }
    reply->status = 200;
    http_reply_add_header(reply, "Content-Type", "text/csv; charset=utf-8");
    http_reply_add_header(reply, "Content-Disposition", "attachment; filename=\"audit.csv\"");
    audit_csv_add_heading(&reply->body, text_equals(query_text(exchange, "format"), "spreadsheet"));
    audit_csv_add_rows(&reply->body, entries);
    return ST_OK;
}

static bool audits_some_state(const struct grants *grants)
{
    for (enum action role = ACTION_AUDIT; role <= ACTION_ADMIN; role++) {
        if (grants_have_role(grants, role)) {
            return true;
        }
    }
    return false;
}

static enum status read_audit_query(struct exchange *exchange, bool *csv, struct audit_query *query,
                                    struct error *err)
{
    const char *format = query_text(exchange, "format");
    size_t limit = 0;
    enum status status = exchange_page_rows(exchange, &limit, err);

    *csv = text_equals(format, "csv") || text_equals(format, "spreadsheet");
    if (format != NULL && !*csv && !text_equals(format, "json")) {
        return error_set(err, ST_INVALID, "format must be json, csv or spreadsheet");
    }
    *query = (struct audit_query){
        .prefix = query_text(exchange, "prefix"),
        .exact = query_is_exact(exchange),
        .journal = query_text(exchange, "journal"),
        .after = query_text(exchange, "after"),
        .caller = exchange->caller.actor,
        .may_see = {access_shows, exchange},
        .may_see_safeguard = {access_shows_safeguard, exchange},
        .system = access_allows(exchange, ACTION_AUDIT, NULL) ? TOKENS_JOURNAL : NULL,
        .rows_max = *csv ? CSV_ROWS_MAX : (int64_t)limit,
    };
    if (status == ST_OK) {
        status = query_filter(exchange, &query->filter, err);
    }
    query->with_accesses = filter_asks_for_accesses(&query->filter);
    query->may_see_gaps = audits_some_state(&exchange->caller.grants);
    return status;
}

static void write_waiting_accesses(struct exchange *exchange)
{
    struct error fault;

    if (access_log_catch_up(exchange->options->access_log, &fault) != ST_OK) {
        doc_set_text(exchange->log_fields, "cause", fault.message);
        exchange_warn(exchange, "this list lacks the newest reads and denials, because the node "
                                "cannot write them yet. The server's log has the cause");
    }
}

static void warn_of_rewound(struct exchange *exchange, const json_t *journals)
{
    size_t count = json_array_size(journals);
    SCOPED_FREE char *others = count > 1 ? mem_printf(" and %zu more", count - 1) : mem_strdup("");

    exchange_warn(exchange,
                  "the store has gone back in time, so this list lacks the newest of %s%s. An "
                  "admin sees what is lost with: tfledger store accept --dry-run",
                  journal_label(json_string_value(json_array_get(journals, 0))).text, others);
    /* What was lost may have matched, so an empty list is no sign of a mistyped filter. */
    exchange->found_nothing = false;
}

/* The safeguards of a wider pattern are listed for a mistyped name too. */
static bool has_only_wider_patterns(const json_t *entries, const char *prefix)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (name_prefix_covers(prefix, field_get_text(json_array_get(entries, i), "state"))) {
            return false;
        }
    }
    return true;
}

enum status audit_list(struct exchange *exchange, struct error *err)
{
    json_auto_t *found = NULL;
    struct audit_query query;
    bool csv = false;
    enum status status = read_audit_query(exchange, &csv, &query, err);

    if (status == ST_OK && query.with_accesses && query.after == NULL) {
        write_waiting_accesses(exchange);
    }
    if (status == ST_OK) {
        status = audit_find(exchange->options->index, &query, &found, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_t *entries = json_object_get(found, "entries");
    const json_t *rewound = json_object_get(found, "rewound");
    const char *next = doc_text(found, "next", NULL);
    view_all_audited(exchange, entries);
    status = csv ? reply_csv(exchange, entries, next, err)
                 : exchange_reply_page(exchange, "entries", json_incref(entries), next);
    exchange->found_nothing = has_only_wider_patterns(entries, query.prefix);
    if (json_array_size(rewound) > 0) {
        warn_of_rewound(exchange, rewound);
    }
    return status;
}

enum status audit_list_positions(struct exchange *exchange, struct error *err)
{
    json_auto_t *positions = NULL;
    struct audit_query query;
    bool csv = false;
    enum status status = read_audit_query(exchange, &csv, &query, err);

    if (status == ST_OK) {
        status = audit_positions(exchange->options->index, &query, &positions, err);
    }
    return status == ST_OK ? exchange_reply(exchange, json_pack("{sO}", "positions", positions))
                           : status;
}

enum status audit_list_next(struct exchange *exchange, struct error *err)
{
    json_auto_t *found = NULL;
    struct audit_query query;
    bool csv = false;
    enum status status = read_audit_query(exchange, &csv, &query, err);

    if (status == ST_OK) {
        status = audit_next(exchange->options->index, &query, &found, err);
    }
    if (status != ST_OK) {
        return status;
    }
    view_all_audited(exchange, json_object_get(found, "entries"));
    return exchange_reply(exchange, json_incref(found));
}

enum status kinds_list(struct exchange *exchange, struct error *err)
{
    json_t *filters = json_array();

    (void)err;
    for (enum kind_filter filter = FILTER_NONE + 1; filter < FILTER_COUNT; filter++) {
        json_t *kinds = json_array();

        for (enum kind kind = KIND_UNKNOWN; kind < KIND_COUNT; kind++) {
            if (kind_table[kind].filter == filter) {
                json_array_append_new(kinds, json_string(kind_table[kind].name));
            }
        }
        json_array_append_new(
            filters, json_pack("{ss so}", "label", kind_filter_labels[filter], "kinds", kinds));
    }
    return exchange_reply(exchange, json_pack("{so}", "filters", filters));
}
