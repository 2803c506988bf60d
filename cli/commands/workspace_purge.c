#include <inttypes.h>

#include "backend/journal/label.h"
#include "backend/ledger/follow.h"
#include "cli/client/change.h"
#include "cli/output/output.h"

static enum status report_purge(struct invocation *in, const json_t *reply, const char *sentence,
                                struct error *err)
{
    const json_t *damaged = json_object_get(reply, "damaged");

    change_report(in, reply, "%s", sentence);
    return json_array_size(damaged) == 0
               ? ST_OK
               : error_set(
                     err, ST_REFUSED,
                     "old values may remain, since %s is damaged. Restore the objects that "
                     "`tfledger verify` names, and "
                     "run this again",
                     entry_label(WORKSPACES_JOURNAL, json_integer_value(json_array_get(damaged, 0)))
                         .text);
}

static enum status run_workspace_purge(struct invocation *in, struct error *err)
{
    json_auto_t *request = json_object();
    json_auto_t *plan = NULL;
    json_auto_t *reply = NULL;
    enum status status = change_preview(in, "workspace/purge", request, &plan, err);

    if (status != ST_OK) {
        return status;
    }
    size_t count = json_array_size(json_object_get(plan, "entries"));
    if (count == 0) {
        return report_purge(in, plan,
                            "There are no earlier values to remove. A current value stays until "
                            "`tfledger workspace set` replaces or removes it.",
                            err);
    }
    output_add_line(&in->out,
                    "This removes the earlier values of the variables of %s, for good: those that "
                    "%zu changes left.",
                    in->state.text, count);
    const json_t *runs = json_object_get(plan, "runs");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        output_add_line(&in->out,
                        "Run %" PRId64
                        " planned with one, so its plan, logs, variables and configuration go too.",
                        (int64_t)json_integer_value(json_array_get(runs, i)));
    }
    output_add_line(&in->out,
                    "The current values stay. The state and exports may hold a secret too, "
                    "and it was readable: change it.");
    if (invocation_has(in, &flag_dry_run)) {
        return report_purge(in, plan, "This was a dry run: nothing was changed.", err);
    }
    status = change_post_as_shown(in, "workspace/purge", plan, request, &reply, err);
    return status == ST_OK
               ? report_purge(in, reply,
                              "The earlier values are gone, and `tfledger audit` shows that.", err)
               : status;
}

const struct command command_workspace_purge = {
    .name = "workspace purge",
    .operands = "NAME",
    .summary = "Remove its variables' earlier values, for good",
    .details = "The current values stay, and so does the record of each change. Remote runs that "
               "planned with a replaced value are purged too. It also works on "
               "a workspace that was deleted.",
    .example = "tfledger workspace purge acme/app --reason 'a password was set as plain'",
    .flags = {&flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_workspace_purge,
};
