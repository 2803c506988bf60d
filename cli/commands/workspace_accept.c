#include <inttypes.h>

#include "backend/journal/entry.h"
#include "base/text.h"
#include "cli/client/change.h"
#include "cli/output/output.h"

static enum status accept_damage(struct invocation *in, struct error *err)
{
    json_auto_t *request = json_object();
    json_auto_t *reply = NULL;
    int64_t entry = 0;

    if (!text_to_number(span_of(in->operands.items[0]), ENTRY_NUMBER_MAX, &entry) || entry == 0) {
        return error_set(err, ST_INVALID,
                         "NUMBER is the damaged change's, as `tfledger workspace show` gives it");
    }
    output_add_line(
        &in->out,
        "This trusts the settings of all workspaces as they read without change %" PRId64
        ". Whatever it changed stays undone, such as turning on a separate approver.",
        entry);
    doc_set_number(request, "entry", entry);
    enum status status = change_post(in, "workspaces/accept", request, &reply, err);
    if (status == ST_OK) {
        change_report(in, reply, "The workspaces take edits and runs again.");
    }
    return status;
}

const struct command command_workspace_accept = {
    .name = "workspace accept",
    .operands = "NUMBER",
    .summary = "Go on without a damaged change of the settings",
    .details = "Use it if a change of the workspace settings is damaged in the store, and no "
               "backup has it. Whatever that change did stays undone, so check the settings first. "
               "`workspace show` gives the NUMBER.",
    .example = "tfledger workspace accept 42 --reason 'no backup; settings checked'",
    .flags = {&flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = accept_damage,
};
