#include "cli/output/listing.h"
#include "cli/output/workspace.h"

static const struct column columns[] = {
    {"NAME", "name", .cell = cell_text},
    {"MODE", "mode", .cell = cell_text},
    {"CLIENT", .cell = cell_client, .optional = true},
    {"PROJECT", "project", .cell = cell_text, .optional = true},
    {"TAGS", .cell = cell_tags, .optional = true},
    {0},
};

static enum status run(struct invocation *in, struct error *err)
{
    return listing_print(in, "/v1/workspaces",
                         &(struct listing){"workspaces", "No workspaces.", columns}, err);
}

const struct command command_workspace_list = {
    .name = "workspace list",
    .summary = "List the workspaces",
    .details = "Also those that have no state yet.",
    .example = "tfledger workspace list",
    .flags = {&flag_json},
    .groups = FOR_CLIENT,
    .calls_server = true,
    .run = run,
};
