#include <inttypes.h>

#include "backend/journal/ranges.h"
#include "base/units.h"
#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"

static const struct flag flag_keep_versions = {"keep-versions", "N",
                                               .help = "Keep N versions of each state"};
static const struct flag flag_keep_age = {
    "keep-age", "DURATION", .help = "Keep what was current in that time, such as 90d"};

static const struct column columns[] = {
    {"NAME", "name", .cell = cell_text},
    {"COUNT", "count", cell_number, .right = true},
    {"SIZE", "size", cell_size, .right = true},
    {"VERSIONS", "versions", .cell = cell_ranges},
    {0},
};

struct pruning {
    struct invocation *in;
    json_t *request;
    json_t *rows; /* The replies that name a version. */
    int64_t count;
    size_t skipped;
    bool clock_in_doubt;
};

static void pruning_release(struct pruning *pruning)
{
    json_decref(pruning->request);
    json_decref(pruning->rows);
}

static enum status read_limits(const struct invocation *in, json_t *request, struct error *err)
{
    const char *age = invocation_value(in, &flag_keep_age);
    int64_t versions = 0;
    int64_t age_ms = 0;

    if (argument_number(invocation_value(in, &flag_keep_versions), "--keep-versions", &versions,
                        err) != ST_OK) {
        return ST_INVALID;
    }
    if (age != NULL && (!units_parse_duration(age, &age_ms) || age_ms == 0)) {
        return error_set(err, ST_INVALID, "--keep-age must be a duration above 0, such as 90d");
    }
    if (versions == 0 && age == NULL) {
        return error_set(err, ST_INVALID,
                         "say what to keep, with --keep-versions, --keep-age or both");
    }
    if (versions > 0) {
        doc_set_number(request, "keep_versions", versions);
    }
    doc_set_text(request, "keep_age", age);
    doc_set_text(request, "reason", invocation_value(in, &flag_reason));
    return ST_OK;
}

/* One state that is refused does not hold up the rest. */
static enum status prune_state(struct pruning *pruning, const json_t *row, struct error *err)
{
    struct name name;
    json_auto_t *reply = NULL;
    enum status status = name_parse(doc_text(row, "name", ""), &name, err);

    if (status == ST_OK) {
        SCOPED_FREE char *path = client_path(&name, "prune");

        status = client_call(pruning->in->client, "POST", path, pruning->request, &reply, err);
    }
    if (status == ST_REFUSED) {
        output_note("%s is skipped: %s", doc_text(row, "name", ""), err->message);
        pruning->skipped++;
        return ST_OK;
    }
    pruning->clock_in_doubt |= doc_flag(reply, "clock_in_doubt");
    if (doc_number(reply, "count", 0) > 0) {
        pruning->count += doc_number(reply, "count", 0);
        json_array_append(pruning->rows, reply);
    }
    return status;
}

static enum status dry_run_page(void *self, const json_t *page, struct error *err)
{
    const json_t *states = json_object_get(page, "states");
    enum status status = ST_OK;

    for (size_t i = 0; status == ST_OK && i < json_array_size(states); i++) {
        if (doc_number(json_array_get(states, i), "version", 0) > 1) {
            status = prune_state(self, json_array_get(states, i), err);
        }
    }
    return status;
}

/* Takes only versions that were shown, whatever has been written meanwhile. */
static enum status prune_shown(struct pruning *pruning, struct error *err)
{
    json_auto_t *shown = pruning->rows;
    enum status status = change_confirm(pruning->in, err);

    pruning->rows = json_array();
    pruning->count = 0;
    doc_set_flag(pruning->request, "dry_run", false);
    for (size_t i = 0; status == ST_OK && i < json_array_size(shown); i++) {
        const json_t *ranges = json_object_get(json_array_get(shown, i), "versions");

        doc_set_number(pruning->request, "up_to",
                       ranges_at(ranges, json_array_size(ranges) - 1).last);
        doc_set_number(pruning->request, "as_of", doc_number(json_array_get(shown, i), "head", 0));
        status = prune_state(pruning, json_array_get(shown, i), err);
    }
    return status;
}

static void report_prune(const struct pruning *pruning, bool dry_run)
{
    json_auto_t *reply = json_pack("{sb sO sI}", "dry_run", dry_run, "states", pruning->rows,
                                   "count", (json_int_t)pruning->count);

    if (pruning->clock_in_doubt) {
        doc_set_flag(reply, "clock_in_doubt", true);
        output_note(
            "Some versions stay for now: the server started, or its clock jumped, less than "
            "an hour ago, so it cannot be sure of their age. Check its clock, and run this "
            "again in an hour");
    }
    doc_copy_member(reply, json_array_get(pruning->rows, 0), "warning");
    change_report(pruning->in, reply, "%s the content of %" PRId64 " version%s.",
                  dry_run ? "A prune would remove" : "Removed", pruning->count,
                  pruning->count == 1 ? "" : "s");
}

static enum status run_prune(struct invocation *in, struct error *err)
{
    SCOPED(pruning) pruning = {in, json_pack("{sb}", "dry_run", true), .rows = json_array()};
    SCOPED_FREE char *path = mem_strdup("/v1/states?all=true");
    bool dry_run = invocation_has(in, &flag_dry_run);
    enum status status = read_limits(in, pruning.request, err);

    client_path_add_query(&path, "prefix", invocation_operand(in, 0));
    if (status == ST_OK) {
        status = client_each_page(in->client, path, "states", dry_run_page, &pruning, err);
    }
    if (status == ST_OK && pruning.count > 0) {
        output_add_line(&in->out, "This removes the content of these versions, for good:");
        table_add(&in->out, columns, pruning.rows);
        status = dry_run ? ST_OK : prune_shown(&pruning, err);
    }
    if (status != ST_OK) {
        return status;
    }
    report_prune(&pruning, dry_run);
    return pruning.skipped == 0
               ? ST_OK
               : error_set(err, ST_REFUSED, "states skipped: %zu", pruning.skipped);
}

const struct command command_prune = {
    .name = "prune",
    .operands = "[PREFIX]",
    .summary = "Remove old versions' content, by count and age",
    .details = "A version's content is removed only if it is beyond every limit that you give. "
               "What an apply saved on its way is removed before the apply's result. These are "
               "always kept: the current version, the one that `undo` goes back to, pinned "
               "versions, the last version before a delete, refusals, and the records of who wrote "
               "what. An imported version's age counts from its import.",
    .example = "tfledger prune dev/ --keep-versions 50 --keep-age 90d --dry-run",
    .flags = {&flag_keep_versions, &flag_keep_age, &flag_dry_run, &flag_reason, &flag_yes,
              &flag_json},
    .groups = FOR_CLIENT,
    .run = run_prune,
};
