#include "cli/output/describe.h"
#include "cli/output/listing.h"

static const struct column columns[] = {
    {"ID", "id", cell_number, .right = true},
    {"KIND", .cell = cell_kind},
    {"TIME", "time", .cell = cell_time},
    {"BY", .cell = cell_who},
    {"ERROR", "error", cell_text, .optional = true},
    {"LOCK", "holder", cell_holder, .optional = true},
    {"REASON", "reason", cell_text, .optional = true},
    {0},
};

const struct command command_events = {
    .name = "events",
    .operands = "NAME",
    .summary = "List a state's events, newest first",
    .details = "An event is something that made no version: a refusal, a forced unlock, a takeover "
               "of a lock, a refused lock, a purge or a pin.",
    .example = "tfledger events prod/network --limit 10",
    .flags = {&flag_limit, &flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .listing = &(const struct listing){"events", "No events.", columns},
    .run = listing_run,
};
