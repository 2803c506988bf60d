#include "base/text.h"
#include "cli/client/change.h"
#include "cli/output/describe.h"
#include "cli/output/differences.h"
#include "cli/output/output.h"

static const struct flag flag_as = {"as", "ADDRESS",
                                    .help = "Its address in the other state, if that differs"};

static const json_t *head_of(const json_t *plan, const char *half)
{
    return json_object_get(json_object_get(plan, half), "head");
}

static void describe_move(struct invocation *in, const char *to, const json_t *plan)
{
    const json_t *head = head_of(plan, "to");

    output_add_line(&in->out, "This takes %s out of the state %s:", invocation_operand(in, 1),
                    in->state.text);
    describe_side(&in->out, "Current:", head_of(plan, "from"));
    differences_add(&in->out, json_object_get(plan, "from"));
    if (json_is_null(head) || text_equals(doc_text(head, "kind", NULL), "delete")) {
        output_add_line(&in->out, "It puts that into %s, which will be a new state:", to);
    } else {
        output_add_line(&in->out, "It puts that into the state %s:", to);
        describe_side(&in->out, "Current:", head);
    }
    differences_add(&in->out, json_object_get(plan, "to"));
    differences_add_warnings(&in->out, plan);
    output_add_line(&in->out,
                    "No infrastructure is touched. Move the code too, before either stack's next "
                    "apply.");
}

static enum status run_move(struct invocation *in, struct error *err)
{
    const char *address = invocation_operand(in, 1);
    const char *to = invocation_operand(in, 2);
    json_auto_t *request = json_object();
    json_auto_t *plan = NULL;
    json_auto_t *reply = NULL;

    doc_set_text(request, "address", address);
    doc_set_text(request, "to", to);
    doc_set_text(request, "as", invocation_value(in, &flag_as));

    enum status status = change_preview(in, "move", request, &plan, err);
    if (status != ST_OK) {
        return status;
    }
    if (doc_flag(plan, "moved")) {
        change_report(in, plan, "%s has moved to %s already.", address, to);
        return ST_OK;
    }
    describe_move(in, to, plan);
    if (invocation_has(in, &flag_dry_run)) {
        change_report(in, plan, "This is a dry run, so nothing was changed.");
        return ST_OK;
    }
    doc_set_number(request, "expect", doc_number(head_of(plan, "from"), "version", 0));
    doc_set_number(request, "expect_to", doc_number(head_of(plan, "to"), "version", 0));
    status = change_post(in, "move", request, &reply, err);
    if (status == ST_OK) {
        change_report(in, reply, "%s is now in %s. To undo that: %s", address, to,
                      doc_text(reply, "undo", ""));
    }
    return status;
}

const struct command command_move = {
    .name = "move",
    .operands = "NAME ADDRESS TO",
    .summary = "Move a resource or module to another state",
    .details = "ADDRESS names an instance, a resource or a module. It leaves the state NAME and "
               "joins the state TO, which may be new. This is how states are split and joined. It "
               "changes the states, not the infrastructure, and needs the role admin on both.",
    .example = "tfledger move prod/app module.db prod/db --reason 'its own stack'",
    .flags = {&flag_as, &flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_move,
};
