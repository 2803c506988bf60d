#include "cli/client.h"
#include "cli/describe.h"
#include "cli/listing.h"

static const struct column columns[] = {
    {"WORKSPACE", "workspace", .cell = cell_text},
    {"RUN", "number", cell_number, .right = true},
    {"KIND", .cell = cell_run_kind},
    {"STATUS", "status", .cell = cell_text},
    {"CHANGES", .cell = cell_run_changes},
    {"STARTED", "time", .cell = cell_time},
    {"BY", "started_by", .cell = cell_text},
    {"TRIGGER", "trigger", .cell = cell_text},
    {"CONFIRMED BY", "confirmed_by", cell_text, .optional = true},
    {"MESSAGE", "message", cell_text, .optional = true},
    {0},
};

static enum status run(struct invocation *in, struct error *err)
{
    bool of_all = invocation_operand(in, 0) == NULL;
    SCOPED_FREE char *path = of_all ? mem_strdup("/v1/runs") : client_path(&in->state, "runs");

    return listing_print(
        in, path, &(struct listing){"runs", "No runs.", of_all ? columns : columns + 1}, err);
}

const struct command command_runs = {
    .name = "runs",
    .operands = "[NAME]",
    .summary = "List remote runs, newest first",
    .details = "With a workspace, it lists all its runs; without, the open and the recent runs of "
               "all that you may audit. A run that is `planned` waits for `run confirm` or "
               "`run discard`.",
    .example = "tfledger runs acme/app --limit 10",
    .flags = {&flag_limit, &flag_json},
    .groups = FOR_CLIENT,
    .names_state = true,
    .calls_server = true,
    .run = run,
};
