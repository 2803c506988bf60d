#include "cli/client/client.h"
#include "cli/output/workspace.h"

static enum status run(struct invocation *in, struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "workspace");
    json_auto_t *reply = NULL;
    enum status status = client_get(in->client, path, &reply, err);

    if (status == ST_OK) {
        workspace_print(in, reply);
    }
    return status;
}

const struct command command_workspace_show = {
    .name = "workspace show",
    .operands = "NAME",
    .summary = "Show a workspace's settings and variables",
    .details = "Values take the role read. A sensitive one is never shown.",
    .example = "tfledger workspace show acme/app",
    .flags = {&flag_json},
    .groups = FOR_CLIENT,
    .names_state = true,
    .calls_server = true,
    .run = run,
};
