#include "cli/output/describe.h"
#include "cli/output/listing.h"

static const struct column columns[] = {
    {"ID", "id", cell_number, .right = true},
    {"ERROR", "error", .cell = cell_text},
    {"AGAINST", "head", cell_number, .right = true},
    {"SERIAL", "serial", cell_number, .right = true},
    {"RESOURCES", .cell = cell_resources, .right = true},
    {"SIZE", "size", cell_size, .right = true},
    {"CONTENT", .cell = cell_retention, .optional = true},
    {"TIME", "time", .cell = cell_time},
    {"BY", .cell = cell_who},
    {"DECISION", .cell = cell_standing},
    {"SENT AGAIN", .cell = cell_repeat, .optional = true},
    {0},
};

const struct command command_refusals = {
    .name = "refusals",
    .operands = "NAME",
    .summary = "List a state's refused writes, newest first",
    .details = "A refusal is a refused write that was kept. `show --refusal ID` prints it. It "
               "waits until somebody decides about it with `merge`, `adopt` or `dismiss`.",
    .example = "tfledger refusals prod/network --limit 10",
    .flags = {&flag_limit, &flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .listing = &(const struct listing){"refusals", "No refused writes.", columns},
    .run = listing_run,
};
