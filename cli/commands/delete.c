#include <inttypes.h>

#include "base/text.h"
#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/output.h"

static enum status run_delete(struct invocation *in, struct error *err)
{
    json_auto_t *head = NULL;
    json_auto_t *reply = NULL;
    enum status status = change_read_head(in, &head, err);

    if (status != ST_OK) {
        return status;
    }
    if (head == NULL || text_equals(doc_text(head, "kind", NULL), "delete")) {
        return error_refuse(err, CAUSE_NO_STATE, "%s %s; `tfledger list` shows the states",
                            in->state.text, head == NULL ? "has no version" : "is deleted already");
    }
    output_add_line(&in->out, "This deletes the state %s:", in->state.text);
    change_describe_head(in, head);
    output_add_line(&in->out, "  To:      no state, so the next plan would create everything anew");
    output_add_line(&in->out, "The history is kept, and no infrastructure is touched.");

    SCOPED_FREE char *path = client_path_under("/state", &in->state);
    int64_t version = doc_number(head, "version", 0);
    client_path_add_number(&path, "expect", version);
    client_path_add_query(&path, "reason", invocation_value(in, &flag_reason));
    status = change_confirm(in, err);
    if (status == ST_OK) {
        status = client_call(in->client, "DELETE", path, NULL, &reply, err);
    }
    if (status == ST_OK) {
        change_report(in, reply, "%s is deleted. To undo that: tfledger rollback %s %" PRId64,
                      in->state.text, name_as_word(&in->state).text, version);
    }
    return status;
}

const struct command command_delete = {
    .name = "delete",
    .operands = "NAME",
    .summary = "Delete a state, and keep its history",
    .details = "Clients then find no state under that name. `rollback` and `undo` bring it back.",
    .example = "tfledger delete dev/old --reason 'stack retired'",
    .flags = {&flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_delete,
};
