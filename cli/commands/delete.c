#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/delete_empty.h"
#include "cli/output/output.h"

/* clang-format off */
static const struct flag flag_not_empty = {"force", .help = "Delete it although it is not empty. This needs the role admin"};
static const struct flag flag_empty = {"empty", .help = "Take NAME as a pattern, and delete the empty states that it covers"};
static const struct flag flag_older_than = {"older-than", "DURATION", .help = "With --empty: skip the states that have changed within this time"};
/* clang-format on */

static enum status add_next_step(enum status status, struct error *err)
{
    if (status == ST_REFUSED && (err->cause == CAUSE_NOT_EMPTY || err->cause == CAUSE_OPAQUE)) {
        error_append(err, ". Nothing was deleted. Empty it first, as `terraform destroy` does; or "
                          "pass --force, after which nothing tracks what it has");
    }
    return status;
}

static enum status delete_one_state(struct invocation *in, struct error *err)
{
    json_auto_t *head = NULL;
    json_auto_t *plan = NULL;
    json_auto_t *reply = NULL;
    enum status status = change_read_head(in, &head, err);

    if (status == ST_REFUSED && err->cause == CAUSE_NO_STATE &&
        strchr(in->state.text, '*') != NULL) {
        return error_set(err, ST_INVALID,
                         "a pattern deletes only the empty states that it covers; add --empty");
    }
    if (status != ST_OK) {
        return status;
    }
    if (head == NULL || text_equals(doc_text(head, "kind", NULL), "delete")) {
        return error_refuse(err, CAUSE_NO_STATE, "%s %s; `tfledger list` shows the states",
                            in->state.text, head == NULL ? "has no version" : "is deleted already");
    }
    int64_t version = doc_number(head, "version", 0);
    json_auto_t *request = json_pack("{sb sI}", "force", invocation_has(in, &flag_not_empty),
                                     "expect", (json_int_t)version);
    status = change_preview(in, "delete", request, &plan, err);
    if (status != ST_OK) {
        return add_next_step(status, err);
    }
    output_add_line(&in->out, "This deletes the state %s:", in->state.text);
    change_describe_head(in, head);
    output_add_line(&in->out, "  To:      no state, so the next plan would create everything anew");
    output_add_line(&in->out, "The history is kept, and no infrastructure is touched.");
    if (invocation_has(in, &flag_dry_run)) {
        change_report(in, plan, "This is a dry run, so nothing was changed.");
        return ST_OK;
    }
    status = change_post(in, "delete", request, &reply, err);
    if (status == ST_OK && doc_text(head, "new_name", NULL) != NULL) {
        change_report(in, reply, "%s is free for another stack.", in->state.text);
    } else if (status == ST_OK) {
        change_report(in, reply, "%s is deleted. To undo that: tfledger rollback %s %" PRId64,
                      in->state.text, name_as_word(&in->state).text, version);
    }
    return add_next_step(status, err);
}

static enum status run_delete(struct invocation *in, struct error *err)
{
    const char *older_than = invocation_value(in, &flag_older_than);

    if (!invocation_has(in, &flag_empty)) {
        return older_than == NULL ? delete_one_state(in, err)
                                  : error_set(err, ST_INVALID, "--older-than needs --empty");
    }
    return invocation_has(in, &flag_not_empty)
               ? error_set(err, ST_INVALID, "--empty and --force contradict each other; drop one")
               : delete_empty_states(in, older_than, err);
}

const struct command command_delete = {
    .name = "delete",
    .operands = "NAME",
    .summary = "Delete a state, and keep its history",
    .details =
        "Clients then find no state under that name. `rollback` and `undo` bring it back. "
        "Without --force the state must be empty: readable, and without a resource, output, "
        "lock or waiting refusal. Put a pattern in quotes, so that the shell leaves it alone.",
    .example = "tfledger delete 'preview/*' --empty --older-than 7d",
    .flags = {&flag_not_empty, &flag_empty, &flag_older_than, &flag_dry_run, &flag_reason,
              &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_delete,
};
