#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"

static void explain_refusal(struct invocation *in, const json_t *refusal)
{
    const json_t *advice = json_object_get(refusal, "advice");
    int64_t others = doc_number(refusal, "others_waiting", 0);
    SCOPED(buf) standing = {0};

    output_add_line(&in->out, "The last refused write to %s:", in->state.text);
    describe_refusal(&in->out, "Write:", refusal);
    cell_standing(&standing, refusal, NULL);
    output_add_line(&in->out, "  Status:  %s", buf_text(&standing));
    buf_add_char(&in->out, '\n');
    output_add_line(&in->out, "%s", doc_text(refusal, "message", ""));
    for (size_t i = 0; i < json_array_size(advice); i++) {
        const json_t *step = json_array_get(advice, i);
        const char *command = doc_text(step, "command", NULL);

        buf_add_char(&in->out, '\n');
        output_add_line(&in->out, "%s", doc_text(step, "text", ""));
        if (command != NULL) {
            output_add_line(&in->out, "    %s", command);
        }
    }
    if (others > 0) {
        buf_add_char(&in->out, '\n');
        output_add_line(&in->out, "%" PRId64 " other refusal%s for a decision:", others,
                        others == 1 ? " waits" : "s wait");
        output_add_line(&in->out, "    tfledger refusals %s", name_as_word(&in->state).text);
    }
}

static enum status run_why(struct invocation *in, struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "why");
    json_auto_t *refusal = NULL;
    enum status status = client_get(in->client, path, &refusal, err);

    if (status == ST_OK) {
        output_set_json(in, refusal);
        explain_refusal(in, refusal);
    }
    return status;
}

const struct command command_why = {
    .name = "why",
    .operands = "NAME",
    .summary = "Explain a state's last refused write",
    .details = "Terraform and OpenTofu show only an HTTP status. This gives the cause, and the "
               "commands that resolve it.",
    .example = "tfledger why prod/network",
    .flags = {&flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .run = run_why,
};
