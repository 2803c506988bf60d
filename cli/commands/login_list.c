#include "cli/output/listing.h"

static const struct column columns[] = {
    {"NAME", "name", .cell = cell_text},
    {"PERSON", "actor", .cell = cell_text},
    {"STATUS", "status", .cell = cell_text},
    {"EXPIRES", "expires", .cell = cell_time},
    {"FROM", "address", .cell = cell_text},
    {"DESCRIPTION", "description", .cell = cell_text},
    {0},
};

static enum status run(struct invocation *in, struct error *err)
{
    return listing_print(in, "/v1/logins", &(struct listing){"logins", "No logins.", columns}, err);
}

const struct command command_login_list = {
    .name = "login list",
    .summary = "List the tokens that `terraform login` made",
    .details = "An admin of * sees everybody's, and others their own.",
    .example = "tfledger login list",
    .flags = {&flag_json},
    .groups = FOR_CLIENT,
    .calls_server = true,
    .run = run,
};
