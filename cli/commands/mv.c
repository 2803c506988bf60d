#include "backend/auth/reach.h"
#include "cli/client/change.h"
#include "cli/output/consumers.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"

static void describe_grants(struct buf *out, const json_t *plan)
{
    const json_t *grants = json_object_get(plan, "grants");

    if (json_array_size(grants) > 0) {
        output_add_line(out, "Grants go by name, and these need a look:");
    }
    for (size_t i = 0; i < json_array_size(grants); i++) {
        struct grant_change change = grant_change_decode(json_array_get(grants, i));

        output_add_line(out, "  %s has %s, which %s", change.holder, change.grant,
                        !change.covers_new   ? "does not cover the new name"
                        : !change.covers_old ? "will cover this state and its history"
                                             : "depends on a claim");
    }
    if (!doc_flag(plan, "all_grants")) {
        output_add_line(out, "Tokens and rules are not listed, since that needs admin:*.");
    }
}

static void describe_rename(struct invocation *in, const char *to, const json_t *plan)
{
    output_add_line(&in->out, "This renames the state %s to %s, with its history:", in->state.text,
                    to);
    describe_side(&in->out, "Current:", json_object_get(plan, "head"));
    if (json_array_size(json_object_get(plan, "consumers")) > 0) {
        output_add_line(&in->out,
                        "These read %s, and will fail until they name %s:", in->state.text, to);
    }
    consumers_add(&in->out, plan);
    describe_grants(&in->out, plan);
    output_add_line(&in->out, "The old name will refuse clients. No infrastructure is touched.");
}

static enum status run_mv(struct invocation *in, struct error *err)
{
    json_auto_t *request = json_object();
    json_auto_t *plan = NULL;
    json_auto_t *reply = NULL;
    struct name to;
    enum status status = name_parse(invocation_operand(in, 1), &to, err);

    if (status != ST_OK) {
        return error_wrap(err, status, "the new name");
    }
    doc_set_text(request, "to", to.text);
    status = change_preview(in, "rename", request, &plan, err);
    if (status != ST_OK) {
        return status;
    }
    if (doc_flag(plan, "renamed")) {
        change_report(in, plan, "%s is renamed to %s already.", in->state.text, to.text);
        return ST_OK;
    }
    describe_rename(in, to.text, plan);
    if (invocation_has(in, &flag_dry_run)) {
        return change_conclude(in, "rename", request, plan, err);
    }
    doc_set_number(request, "expect", doc_number(json_object_get(plan, "head"), "version", 0));
    status = change_post(in, "rename", request, &reply, err);
    if (status == ST_OK) {
        change_report(in, reply, "%s is now %s. To undo that: tfledger mv %s %s", in->state.text,
                      to.text, name_as_word(&to).text, name_as_word(&in->state).text);
    }
    return status;
}

const struct command command_mv = {
    .name = "mv",
    .operands = "NAME NEW_NAME",
    .summary = "Rename a state, with its history",
    .details = "The new name gets the versions, refusals, events, pins and workspace settings. The "
               "old name then refuses clients and tells them the new one, until you free it with "
               "`delete --force`. You need the role admin on both names.",
    .example = "tfledger mv prod/net prod/network --reason 'one naming scheme'",
    .flags = {&flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_mv,
};
