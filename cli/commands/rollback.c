#include "cli/change.h"
#include "cli/describe.h"

static enum status run(struct invocation *in, struct error *err)
{
    static const struct restoration how = {
        .action = "rollback",
        .sources = "versions",
        .member = "version",
        .operand = "VERSION",
        .describe = describe_version,
    };

    return change_restore(in, &how, err);
}

const struct command command_rollback = {
    .name = "rollback",
    .operands = "NAME VERSION",
    .summary = "Make an old version current again",
    .details = "Its content is appended as a new version, so nothing is lost, and saved plans go "
               "stale. This restores the record, not the infrastructure.",
    .example = "tfledger rollback prod/network 41 --reason 'bad state rm'",
    .flags = {&flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .names_state = true,
    .calls_server = true,
    .run = run,
};
