/* pin, and its reverse. */
#include <inttypes.h>

#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"

static enum status run_pin(struct invocation *in, struct error *err)
{
    bool pinning = in->command == &command_pin;
    json_auto_t *version = NULL;
    json_auto_t *reply = NULL;
    int64_t number = 0;

    if (argument_number(invocation_operand(in, 1), "VERSION", &number, err) != ST_OK) {
        return ST_INVALID;
    }
    json_auto_t *request = json_pack("{sI}", "version", (json_int_t)number);
    SCOPED_FREE char *path = client_path(&in->state, "versions/%" PRId64, number);
    enum status status = client_get(in->client, path, &version, err);
    if (status == ST_OK) {
        output_add_line(&in->out,
                        "This %s purge and prune %s a version of %s:", pinning ? "keeps" : "lets",
                        pinning ? "from taking" : "take", in->state.text);
        describe_version(&in->out, pinning ? "Pin:" : "Unpin:", version);
        status = change_post(in, in->command->name, request, &reply, err);
    }
    if (status == ST_OK) {
        change_report(in, reply, "Version %" PRId64 " is %s%s.", number,
                      pinning ? "pinned" : "not pinned",
                      doc_flag(reply, "changed") ? "" : ", as before");
    }
    return status;
}

const struct command command_pin = {
    .name = "pin",
    .operands = "NAME VERSION",
    .summary = "Keep a version from being pruned or purged",
    .details = "`history` marks the pinned versions.",
    .example = "tfledger pin prod/network 41 --reason 'before the migration'",
    .flags = {&flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_pin,
};

const struct command command_unpin = {
    .name = "unpin",
    .operands = "NAME VERSION",
    .summary = "Take a version's pin off",
    .details = "The next prune removes the version's content if it is beyond the limits.",
    .example = "tfledger unpin prod/network 41",
    .flags = {&flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_pin,
};
