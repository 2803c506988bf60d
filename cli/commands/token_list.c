#include "cli/output/listing.h"

static const struct column columns[] = {
    {"NAME", "name", .cell = cell_text},
    {"STATUS", "status", .cell = cell_text},
    {"EXPIRES", "expires", .cell = cell_time},
    {"CREATED", "time", .cell = cell_time},
    {"BY", "actor", .cell = cell_text},
    {"GRANTS", "grants", .cell = cell_words},
    {0},
};

static enum status run(struct invocation *in, struct error *err)
{
    return listing_print(in, "/v1/tokens", &(struct listing){"tokens", "No tokens.", columns}, err);
}

const struct command command_token_list = {
    .name = "token list",
    .summary = "List the tokens",
    .details = "Revoked ones are left out, and no secret is shown.",
    .example = "tfledger token list",
    .flags = {&flag_json},
    .groups = FOR_CLIENT,
    .calls_server = true,
    .run = run,
};
