#include <inttypes.h>

#include "backend/runs/ids.h"
#include "base/text.h"
#include "cli/args/filters.h"
#include "cli/client/client.h"
#include "cli/output/context.h"
#include "cli/output/describe.h"
#include "cli/output/listing.h"

static void cell_changes(struct buf *out, const json_t *row, const char *key)
{
    const json_t *counts = json_object_get(row, key);

    if (counts == NULL) {
        buf_add_text(out, doc_text(row, "gap", doc_flag(row, "pending") ? "pending" : ""));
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

static void cell_apply(struct buf *out, const json_t *row, const char *key)
{
    cell_operation(out, row, key);
    if (doc_flag(row, "unlocked")) {
        buf_add_text(out, out->len > 0 ? ", unlocked" : "unlocked");
    }
    cell_text(out, row, "group");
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

static const char *lock_at(const json_t *versions, size_t place)
{
    return doc_text(json_object_get(json_array_get(versions, place), "lock"), "id", NULL);
}

/* Numbers the versions that were written under one lock: " 2/3". */
static void mark_groups(json_t *versions)
{
    for (size_t start = 0, end = 1; start < json_array_size(versions); start = end++) {
        while (text_equals(lock_at(versions, start), lock_at(versions, end))) {
            end++;
        }
        for (size_t i = start; end - start > 1 && i < end; i++) {
            json_object_set_new(json_array_get(versions, i), "group",
                                json_sprintf(" %zu/%zu", end - i, end - start));
        }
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
    if (!invocation_has(in, &flag_json)) {
        mark_groups(json_object_get(reply, "versions"));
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
        "(-) and moved (>). Give a version's number to `show`, `diff` or `rollback`.",
    .example = "tfledger history prod/network --limit 10",
    .flags = {&flag_since, &flag_until, &flag_actor, &flag_kind, &flag_commit, &flag_job,
              &flag_limit, &flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .run = run_history,
};
