#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/describe.h"
#include "cli/output/differences.h"
#include "cli/output/output.h"

static const struct flag flag_refusal = {
    "refusal", "ID", .help = "Compare A, or the current version, with this refused write"};
static const struct flag flag_address = {"address", "ADDRESS",
                                         .help = "Only this instance, resource or module"};
static const struct flag flag_values = {"values", .help = "Show the values that are not secret"};
static const struct flag flag_reveal = {"reveal", .help = "Show every value. This is recorded"};

static enum status fetch_diff(struct invocation *in, json_t **diff, struct error *err)
{
    const char *refusal = invocation_value(in, &flag_refusal);
    const char *to = invocation_operand(in, 2);
    bool reveal = invocation_has(in, &flag_reveal);
    SCOPED_FREE char *kept = refusal == NULL ? NULL : mem_printf("refusal:%s", refusal);
    SCOPED_FREE char *path = client_path(&in->state, "diff%s",
                                         reveal                             ? "/reveal"
                                         : invocation_has(in, &flag_values) ? "/values"
                                                                            : "");

    if (kept != NULL && to != NULL) {
        return error_set(err, ST_INVALID, "give B or --refusal, not both");
    }
    if (!reveal && invocation_has(in, &flag_reason)) {
        return error_set(err, ST_INVALID, "only a reveal is recorded; drop --reason");
    }
    client_path_add_query(&path, "from", invocation_operand(in, 1));
    client_path_add_query(&path, "to", kept != NULL ? kept : to);
    client_path_add_query(&path, "address", invocation_value(in, &flag_address));
    client_path_add_query(&path, "limit", invocation_value(in, &flag_limit));
    client_path_add_query(&path, "reason", invocation_value(in, &flag_reason));

    json_auto_t *body = reveal ? json_object() : NULL;
    return client_call(in->client, reveal ? "POST" : "GET", path, body, diff, err);
}

/* `operation` is NULL unless the diff is that of one whole operation. */
static void describe_operation(struct buf *out, const json_t *operation)
{
    int64_t first = doc_number(operation, "first", 0);
    int64_t last = doc_number(operation, "last", 0);
    const char *alarm = doc_text(json_object_get(operation, "alarm"), "message", NULL);

    if (first < last) {
        output_add_line(out,
                        "This is the net change of one operation, which wrote versions %" PRId64
                        " to %" PRId64 ".",
                        first, last);
    }
    if (doc_flag(operation, "under_way")) {
        output_add_line(out, "The operation is still under way, so more may change.");
    }
    if (alarm != NULL) {
        output_add_line(out, "Alarm: %s.", alarm);
    }
}

static enum status run_diff(struct invocation *in, struct error *err)
{
    json_auto_t *diff = NULL;
    enum status status = fetch_diff(in, &diff, err);

    if (status != ST_OK) {
        return status;
    }
    output_set_json(in, diff);
    describe_side(&in->out, "From:", json_object_get(diff, "from"));
    describe_side(&in->out, "To:", json_object_get(diff, "to"));
    differences_add(&in->out, diff);
    describe_operation(&in->out, json_object_get(diff, "operation"));
    return ST_OK;
}

const struct command command_diff = {
    .name = "diff",
    .operands = "NAME [A] [B]",
    .summary = "Show what changed between two versions",
    .details = "By default it shows what the last operation changed, such as a whole apply. With A "
               "alone, it compares A "
               "with the current version. Each of A and B is a version's number, 0 for an empty "
               "state, `head` for the current version, or refusal:ID. Values are hidden unless you "
               "ask for them, since a secret is not always marked as one.",
    .example = "tfledger diff prod/network 41 42 --values",
    .flags = {&flag_refusal, &flag_address, &flag_values, &flag_reveal, &flag_reason, &flag_limit,
              &flag_json},
    .groups = FOR_CLIENT | FOR_STORE,
    .run = run_diff,
};
