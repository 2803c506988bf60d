#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/backend_block.h"

static enum status run_backend(struct invocation *in, struct error *err)
{
    SCOPED(buf) url = {0};
    enum status status = client_add_url(&url, &in->settings, err);

    if (status == ST_OK) {
        backend_block_add(&in->out, url.data, &in->state, "");
    }
    return status;
}

const struct command command_backend = {
    .name = "backend",
    .operands = "NAME",
    .summary = "Print a state's backend block",
    .details = "The block has the state's address and its lock addresses. It has no credential, so "
               "you can commit it. Give each folder a NAME of its own, and use `tfledger env` to "
               "give the client its token.",
    .example = "tfledger backend prod/network > backend.tf",
    .groups = FOR_CLIENT,
    .opens_no_client = true,
    .run = run_backend,
};
