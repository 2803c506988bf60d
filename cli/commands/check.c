#include <inttypes.h>

#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/output.h"

static const struct flag flag_lineage = {"lineage", "LINEAGE", .help = "It must have this lineage"};
static const struct flag flag_serial = {"serial", "N", .help = "It must have this serial"};
static const struct flag flag_unlocked = {"unlocked", .help = "Nobody may hold its lock"};

static enum status run_check(struct invocation *in, struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "check");
    json_auto_t *reply = NULL;

    client_path_add_query(&path, "lineage", invocation_value(in, &flag_lineage));
    client_path_add_query(&path, "serial", invocation_value(in, &flag_serial));
    client_path_add_query(&path, "unlocked", invocation_has(in, &flag_unlocked) ? "true" : NULL);

    enum status status = client_get(in->client, path, &reply, err);
    if (status != ST_OK) {
        return status;
    }
    const json_t *head = json_object_get(reply, "head");
    const json_t *failures = json_object_get(reply, "failures");
    output_set_json(in, reply);
    if (doc_flag(reply, "ok")) {
        output_add_line(&in->out, "%s is as expected: version %" PRId64 ", serial %" PRId64 ".",
                        in->state.text, doc_number(head, "version", 0),
                        doc_number(head, "serial", 0));
        return ST_OK;
    }
    error_format(err, CAUSE_NONE, "%s is not as expected", in->state.text);
    for (size_t i = 0; i < json_array_size(failures); i++) {
        error_append(err, "%s %s", i == 0 ? ":" : ";",
                     doc_text(json_array_get(failures, i), "message", ""));
    }
    return ST_REFUSED;
}

const struct command command_check = {
    .name = "check",
    .operands = "NAME",
    .summary = "Check that a state is as a pipeline expects",
    .details =
        "Exits with 0 if the state can be read and meets every condition, with 1 if not, and "
        "with 3 if the server, the store or the lock service cannot be asked.",
    .example = "tfledger check prod/network --serial 42 --unlocked",
    .flags = {&flag_lineage, &flag_serial, &flag_unlocked, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_check,
};
