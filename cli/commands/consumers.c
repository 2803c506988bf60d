#include "cli/output/consumers.h"
#include "cli/client/client.h"
#include "cli/output/output.h"

static enum status run_consumers(struct invocation *in, struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "consumers");
    json_auto_t *reply = NULL;
    enum status status = client_get(in->client, path, &reply, err);

    if (status != ST_OK) {
        return status;
    }
    if (json_array_size(json_object_get(reply, "consumers")) == 0) {
        output_add_line(&in->out, "Found no state that reads %s.", in->state.text);
    }
    consumers_add(&in->out, reply);
    output_set_json(in, reply);
    return ST_OK;
}

const struct command command_consumers = {
    .name = "consumers",
    .operands = "NAME",
    .summary = "List the states that read this one",
    .details = "It finds the data sources terraform_remote_state and tfe_outputs in the current "
               "version of every state that you may see, and names the states that it cannot "
               "look into.",
    .example = "tfledger consumers prod/network",
    .flags = {&flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .run = run_consumers,
};
