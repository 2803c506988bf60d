#include "cli/client.h"
#include "cli/describe.h"
#include "cli/listing.h"

static const struct column columns[] = {
    {"VERSION", "version", cell_number, .right = true},
    {"KIND", .cell = cell_kind},
    {"SERIAL", "serial", cell_number, .right = true},
    {"RESOURCES", .cell = cell_resources, .right = true},
    {"SIZE", "size", cell_size, .right = true},
    {"CONTENT", .cell = cell_upkeep, .optional = true},
    {"TIME", "time", .cell = cell_time},
    {"BY", .cell = cell_who},
    {"OPERATION", .cell = cell_operation, .optional = true},
    {"REASON", "reason", cell_text, .optional = true},
    {"PROBLEM", "message", cell_text, .optional = true},
    {0},
};

static enum status run(struct invocation *in, struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "versions");

    return listing_print(in, path, &(struct listing){"versions", "No versions.", columns}, err);
}

const struct command command_history = {
    .name = "history",
    .operands = "NAME",
    .summary = "List a state's versions, newest first",
    .details = "Give a version's number to `show` or `rollback`.",
    .example = "tfledger history prod/network --limit 10",
    .flags = {&flag_limit, &flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .names_state = true,
    .calls_server = true,
    .run = run,
};
