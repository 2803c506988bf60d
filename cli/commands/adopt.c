#include "cli/client/change.h"
#include "cli/output/describe.h"

static enum status run(struct invocation *in, struct error *err)
{
    static const struct restoration how = {
        .action = "adopt",
        .sources = "refusals",
        .member = "refusal",
        .operand = "ID",
        .is_refusal = true,
        .describe = describe_refusal,
    };

    return change_restore(in, &how, err);
}

const struct command command_adopt = {
    .name = "adopt",
    .operands = "NAME ID",
    .summary = "Make a refused write current",
    .details = "It is appended as a new version, whatever its lineage and serial. `refusals` and "
               "`why` give the ID.",
    .example = "tfledger adopt prod/network 3 --reason 'the apply lost its lock'",
    .flags = {&flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .names_state = true,
    .calls_server = true,
    .run = run,
};
