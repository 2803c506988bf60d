#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/output.h"

static const struct flag flag_refusal = {"refusal", "ID", .help = "Print this refused write"};

static enum status pass_on(void *self, struct span bytes, struct error *err)
{
    (void)self;
    return output_write(bytes, err);
}

/* JSON strings may hold controls that a terminal obeys. */
static enum status pass_on_escaped(void *self, struct span bytes, struct error *err)
{
    SCOPED(buf) out = {0};

    output_add_lines(&out, self, bytes);
    return output_flush(&out, err);
}

static enum status run_show(struct invocation *in, struct error *err)
{
    const char *version = invocation_operand(in, 1);
    int64_t number = 0;
    int64_t refusal = 0;
    SCOPED(buf) last_line = {0};

    if (argument_number(version, "VERSION", &number, err) != ST_OK ||
        argument_number(invocation_value(in, &flag_refusal), "--refusal", &refusal, err) != ST_OK) {
        return ST_INVALID;
    }
    if (number != 0 && refusal != 0) {
        return error_set(err, ST_INVALID, "give a VERSION or --refusal, not both");
    }
    SCOPED_FREE char *path = refusal != 0
                                 ? client_path(&in->state, "refusals/%" PRId64 "/body", refusal)
                                 : client_path_under("/state", &in->state);
    client_path_add_query(&path, "version", version);
    enum status status = client_stream(
        in->client, path, output_is_terminal() ? pass_on_escaped : pass_on, &last_line, err);
    if (last_line.len > 0) {
        output_add_line(&in->out, "%s", last_line.data);
    }
    /* The route that clients read does not look for the nearest name. */
    if (status == ST_REFUSED && err->cause == CAUSE_NO_STATE) {
        struct error closer;

        *err = client_check_state(in->client, &in->state, &closer) == ST_REFUSED ? closer : *err;
    }
    return status;
}

const struct command command_show = {
    .name = "show",
    .operands = "NAME [VERSION]",
    .summary = "Print a state, byte for byte",
    .details = "Without VERSION, it prints the current version. The output holds the state's "
               "secrets. On a terminal, control characters are escaped. If the command fails "
               "midway, its output is cut short, so check its exit code.",
    .example = "tfledger show prod/network 41 > network.tfstate",
    .flags = {&flag_refusal},
    .groups = FOR_CLIENT | FOR_STORE,
    .run = run_show,
};
