#include "cli/output/describe.h"
#include "cli/output/listing.h"

static const struct column columns[] = {
    {"NAME", "name", .cell = cell_text},
    {"OPERATION", .cell = cell_operation},
    {"BY", .cell = cell_who},
    {"AGE", "age_ms", cell_duration, .right = true},
    {"ID", "id", .cell = cell_text},
    {"NOTE", "info", cell_text, .optional = true},
    {0},
};

static enum status run(struct invocation *in, struct error *err)
{
    return listing_print(in, "/v1/locks", &(struct listing){"locks", "No locks.", columns}, err);
}

const struct command command_locks = {
    .name = "locks",
    .summary = "List the locks that are held",
    .details = "A name in brackets is the client's own claim.",
    .example = "tfledger locks",
    .flags = {&flag_json},
    .groups = FOR_CLIENT,
    .calls_server = true,
    .run = run,
};
