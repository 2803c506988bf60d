#include "backend/insight/audit_csv.h"

#include "backend/ledger/records/context_links.h"
#include "backend/ledger/records/version.h"
#include "base/csv.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LINE_END "\r\n"

static const char *const columns[] = {"time", "state", "kind",    "version", "id",
                                      "name", "actor", "address", "reason",  "error"};

void audit_csv_add_heading(struct buf *out, bool for_spreadsheet)
{
    buf_add_text(out, for_spreadsheet ? BYTE_ORDER_MARK : "");
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        buf_printf(out, "%s,", columns[i]);
    }
    buf_add_text(out, "details,stack,branch,command,commit,commit_url,job,verified_repository,"
                      "verified_user,actor_name,started_by,confirmed_by" LINE_END);
}

static void add_value(struct buf *out, const json_t *value)
{
    SCOPED(buf) text = {0};

    if (json_is_string(value)) {
        buf_add_text(&text, json_string_value(value));
    } else if (value != NULL) {
        doc_dump(value, &text);
    }
    csv_add_field(out, buf_span(&text));
}

static void add_origin_fields(struct buf *out, const json_t *entry)
{
    struct context context = field_get_context(entry, "context");
    struct actor_label started_by =
        actor_label_in(json_object_get(entry, "run_people"), "started_by");
    struct actor_label confirmed_by =
        actor_label_in(json_object_get(entry, "run_people"), "confirmed_by");
    const char *const fields[] = {
        context.stack,
        context.branch,
        record_is_destroy(entry) ? OPERATION_DESTROY : context.command,
        context_commit(&context),
        context_links_of(&context).commit,
        context_job(&context),
        context.verified.repository,
        context.verified.user,
        field_get_text_or_null(entry, "actor_name"),
        started_by.text,
        confirmed_by.text,
    };

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        buf_add_char(out, ',');
        csv_add_field(out, span_of(fields[i]));
    }
}

void audit_csv_add_rows(struct buf *out, const json_t *entries)
{
    for (size_t row = 0; row < json_array_size(entries); row++) {
        json_auto_t *rest = json_copy(json_array_get(entries, row));

        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            add_value(out, json_object_get(rest, columns[i]));
            buf_add_char(out, ',');
            json_object_del(rest, columns[i]);
        }
        add_value(out, rest);
        add_origin_fields(out, rest);
        buf_add_text(out, LINE_END);
    }
}
