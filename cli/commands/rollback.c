#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"

static const struct flag flag_at = {
    "at", "TIME", .help = "The version that was current then. Without a zone, TIME is in UTC"};

static const struct restoration how = {
    .action = "rollback",
    .sources = "versions",
    .member = "version",
    .operand = "VERSION",
    .describe = describe_version,
};

static enum status run(struct invocation *in, struct error *err)
{
    const char *at = invocation_value(in, &flag_at);

    if ((at == NULL) == (invocation_operand(in, 1) == NULL)) {
        return error_set(err, ST_INVALID,
                         "give either a VERSION or --at TIME; `tfledger history` shows both");
    }
    if (at == NULL) {
        return change_restore(in, &how, err);
    }
    SCOPED_FREE char *path = client_path(&in->state, "at");
    json_auto_t *found = NULL;

    client_path_add_query(&path, "time", at);
    enum status status = client_get(in->client, path, &found, err);
    if (status != ST_OK) {
        return status;
    }
    output_add_line(&in->out, "Going back to %s. A time without a zone is taken to be in UTC.",
                    doc_text(found, "at", ""));
    return change_go_back(in, &how, found, err);
}

const struct command command_rollback = {
    .name = "rollback",
    .operands = "NAME [VERSION]",
    .summary = "Make an old version current again",
    .details = "Its content is appended as a new version, so nothing is lost, and saved plans go "
               "stale. This restores the record, not the infrastructure. TIME is RFC 3339, or like "
               "'2026-01-31 09:30' or '2h ago'.",
    .example = "tfledger rollback prod/network 41 --reason 'bad state rm'",
    .flags = {&flag_at, &flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .names_state = true,
    .calls_server = true,
    .run = run,
};
