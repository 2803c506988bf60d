#include "cli/client/change.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"

static const struct flag flag_hold_reason = {
    "reason", "TEXT", "Why; clients that meet the hold are shown this", .required = true};

static enum status run(struct invocation *in, struct error *err)
{
    json_auto_t *head = NULL;
    json_auto_t *request = json_object();
    json_auto_t *reply = NULL;
    enum status status = change_read_head(in, &head, err);

    if (status != ST_OK) {
        return status;
    }
    output_add_line(&in->out,
                    "This holds %s, so that no client can plan or apply:", in->state.text);
    describe_version(&in->out, "State:", head);
    doc_set_number(request, "expect", doc_number(head, "version", 0));
    status = change_post(in, "hold", request, &reply, err);
    if (status != ST_OK) {
        return status;
    }
    SCOPED_FREE char *sentence = mem_printf("%s is held. To release it: tfledger unlock %s",
                                            in->state.text, name_as_word(&in->state).text);
    change_report(in, reply, sentence);
    return ST_OK;
}

const struct command command_lock = {
    .name = "lock",
    .operands = "NAME",
    .summary = "Hold a state for maintenance",
    .details = "The hold lasts until `unlock`. Meanwhile `rollback` and `adopt` still work.",
    .example = "tfledger lock prod/network --reason 'moving to the new VPC'",
    .flags = {&flag_hold_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .names_state = true,
    .calls_server = true,
    .run = run,
};
