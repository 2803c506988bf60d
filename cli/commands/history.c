#include <inttypes.h>

#include "backend/runs/ids.h"
#include "base/text.h"
#include "cli/args/filters.h"
#include "cli/client/client.h"
#include "cli/output/context.h"
#include "cli/output/describe.h"
#include "cli/output/listing.h"

/* `counted` is a version or an operation. */
static void add_changes(struct buf *out, const json_t *counted)
{
    const json_t *counts = json_object_get(counted, "changes");

    if (counts == NULL) {
        buf_add_text(out, doc_text(counted, "gap", doc_flag(counted, "pending") ? "pending" : ""));
        return;
    }
    buf_printf(out, "+%" PRId64 " ~%" PRId64 " -%" PRId64, doc_number(counts, "added", 0),
               doc_number(counts, "changed", 0), doc_number(counts, "removed", 0));
    if (doc_number(counts, "moved", 0) > 0) {
        buf_printf(out, " >%" PRId64, doc_number(counts, "moved", 0));
    }
    if (json_object_get(counts, "since") != NULL) {
        buf_printf(out, " since %" PRId64, doc_number(counts, "since", 0));
    }
}

static int64_t of_operation(const json_t *row, const char *key)
{
    return doc_number(json_object_get(row, "operation"), key, 0);
}

static bool ends_operation(const json_t *row)
{
    return doc_number(row, "version", 0) >= of_operation(row, "last");
}

/* An operation's last version stands for the whole. What it saved on the way is in brackets. */
static void cell_changes(struct buf *out, const json_t *row, const char *key)
{
    const json_t *operation = json_object_get(row, "operation");

    (void)key;
    if (of_operation(row, "first") == of_operation(row, "last")) {
        add_changes(out, row);
    } else if (!ends_operation(row)) {
        buf_add_char(out, '(');
        add_changes(out, row);
        buf_add_char(out, ')');
    } else {
        add_changes(out, operation);
        if (json_object_get(operation, "changes") != NULL && of_operation(row, "before") > 0) {
            buf_printf(out, " since %" PRId64, of_operation(row, "before"));
        }
    }
}

static void cell_alarm(struct buf *out, const json_t *row, const char *key)
{
    if (ends_operation(row)) {
        cell_text(out, json_object_get(json_object_get(row, "operation"), key), "message");
    }
}

static void cell_apply(struct buf *out, const json_t *row, const char *key)
{
    int64_t first = of_operation(row, "first");
    int64_t last = of_operation(row, "last");

    cell_operation(out, row, key);
    if (doc_flag(row, "unlocked")) {
        buf_add_text(out, out->len > 0 ? ", unlocked" : "unlocked");
    }
    if (first < last) {
        buf_printf(out, " %" PRId64 "/%" PRId64, doc_number(row, "version", 0) - first + 1,
                   last - first + 1);
    }
    if (ends_operation(row) && doc_flag(json_object_get(row, "operation"), "under_way")) {
        buf_add_text(out, ", under way");
    }
}

static void cell_run(struct buf *out, const json_t *row, const char *key)
{
    struct name workspace;
    struct error none;
    int64_t number = 0;

    if (cloud_id_parse(doc_text(row, key, NULL), "run", &number, &workspace, &none) == ST_OK) {
        buf_printf(out, "%" PRId64, number);
    }
}

static const struct column columns[] = {
    {"VERSION", "version", cell_number, .right = true},
    {"KIND", .cell = cell_kind},
    {"SERIAL", "serial", cell_number, .right = true},
    {"RESOURCES", .cell = cell_resources, .right = true},
    {"CHANGES", "changes", .cell = cell_changes},
    {"SIZE", "size", cell_size, .right = true},
    {"CONTENT", .cell = cell_retention, .optional = true},
    {"TIME", "time", .cell = cell_time},
    {"BY", .cell = cell_who},
    {"ORIGINALLY", "original_time", cell_original, .optional = true},
    {"OPERATION", .cell = cell_apply, .optional = true},
    {"RUN", "run", cell_run, .right = true, .optional = true},
    {"ALARM", "alarm", cell_alarm, .optional = true},
    {"REASON", "reason", cell_text, .optional = true},
    {"PROBLEM", "message", cell_text, .optional = true},
    CONTEXT_COLUMNS,
    {0},
};

static enum status run_history(struct invocation *in, struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "versions");
    json_auto_t *reply = NULL;
    enum status status = filters_add_query(in, &path, err);

    if (status == ST_OK) {
        status = listing_fetch(in, path, "versions", &reply, err);
    }
    if (status != ST_OK) {
        return status;
    }
    listing_add(in, reply, &(struct listing){"versions", "No versions.", columns});
    return ST_OK;
}

const struct command command_history = {
    .name = "history",
    .operands = "NAME",
    .summary = "List a state's versions, newest first",
    .details =
        "The column CHANGES counts the resources that a version added (+), changed (~), removed "
        "(-) and moved (>). If an apply wrote several versions, the last one shows the net change "
        "of the whole apply. Give a version's number to `show`, `diff` or `rollback`.",
    .example = "tfledger history prod/network --limit 10",
    .flags = {&flag_since, &flag_until, &flag_actor, &flag_kind, &flag_commit, &flag_job,
              &flag_limit, &flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .run = run_history,
};
