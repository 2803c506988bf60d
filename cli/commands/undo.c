#include <inttypes.h>

#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"

static enum status run(struct invocation *in, struct error *err)
{
    static const struct restoration how = {.action = "undo", .describe = describe_version};
    SCOPED_FREE char *path = client_path(&in->state, "undo");
    json_auto_t *found = NULL;
    enum status status = client_get(in->client, path, &found, err);

    if (status != ST_OK) {
        return status;
    }
    int64_t first = doc_number(json_object_get(found, "to"), "version", 0) + 1;
    int64_t last = doc_number(found, "head", 0);
    if (first == last) {
        output_add_line(&in->out, "Undoing version %" PRId64 ".", last);
    } else {
        output_add_line(&in->out, "Undoing versions %" PRId64 " to %" PRId64 ".", first, last);
    }
    return change_go_back(in, &how, found, err);
}

const struct command command_undo = {
    .name = "undo",
    .operands = "NAME",
    .summary = "Go back to before the last apply",
    .details =
        "It rolls back every version that the apply wrote. If something else came last, such "
        "as a `state rm`, a delete or a rollback, it undoes that. This restores the record, "
        "not the infrastructure.",
    .example = "tfledger undo prod/network --dry-run",
    .flags = {&flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .names_state = true,
    .calls_server = true,
    .run = run,
};
