#include "backend/ledger/side.h"
#include "cli/client/change.h"
#include "cli/output/describe.h"
#include "cli/output/differences.h"
#include "cli/output/output.h"

static const struct flag flag_from = {"from", "VERSION", .required = true,
                                      .help = "The version to take it from, or refusal:ID"};

static void describe_plan(struct invocation *in, const json_t *plan)
{
    output_add_line(&in->out, "This puts %s back into the state %s:", invocation_operand(in, 1),
                    in->state.text);
    describe_side(&in->out, "Into:", json_object_get(plan, "head"));
    describe_side(&in->out, "From:", json_object_get(plan, "source"));
    differences_add(&in->out, plan);
    differences_add_warnings(&in->out, plan);
    output_add_line(&in->out, "The rest of the state stays as it is.");
}

static enum status run_restore(struct invocation *in, struct error *err)
{
    json_auto_t *request = json_object();
    json_auto_t *plan = NULL;
    struct side_ref source;

    if (side_ref_parse(invocation_value(in, &flag_from), "--from", &source, err) != ST_OK ||
        source.number < 1) {
        return error_set(err, ST_INVALID, "--from must be a version's number, or refusal:ID");
    }
    doc_set_text(request, "address", invocation_operand(in, 1));
    doc_set_number(request, source.is_refusal ? "refusal" : "version", source.number);

    enum status status = change_preview(in, "restore", request, &plan, err);
    if (status != ST_OK) {
        return status;
    }
    describe_plan(in, plan);
    doc_set_number(request, "expect", doc_number(json_object_get(plan, "head"), "version", 0));
    return change_conclude(in, "restore", request, plan, err);
}

const struct command command_restore = {
    .name = "restore",
    .operands = "NAME ADDRESS",
    .summary = "Put one resource or module back as it was",
    .details = "ADDRESS names an instance, a resource or a module. Its instances are copied into "
               "the current version, and nothing else is changed or removed. This changes the "
               "state, not the infrastructure.",
    .example = "tfledger restore prod/network aws_db_instance.main --from 41",
    .flags = {&flag_from, &flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_restore,
};
