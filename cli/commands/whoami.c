#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"
#include "cli/output/table.h"

static const struct column columns[] = {
    {"ACTOR", "actor", .cell = cell_actor},
    {"KIND", "kind", .cell = cell_text},
    {"EXPIRES", "expires", .cell = cell_time},
    {"GRANTS", "grants", .cell = cell_words},
    {0},
};

static enum status run_whoami(struct invocation *in, struct error *err)
{
    json_auto_t *reply = NULL;
    enum status status = client_get(in->client, "/v1/whoami", &reply, err);

    if (status == ST_OK) {
        json_auto_t *rows = json_pack("[O]", reply);

        output_set_json(in, reply);
        table_add(&in->out, columns, rows);
    }
    return status;
}

const struct command command_whoami = {
    .name = "whoami",
    .summary = "Show your actor and your grants",
    .details = "It also shows when your token expires.",
    .example = "tfledger whoami",
    .flags = {&flag_json},
    .groups = FOR_CLIENT,
    .run = run_whoami,
};
