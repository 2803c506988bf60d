#include "backend/journal/key_file.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/output/output.h"

static enum status run_key_new(struct invocation *in, struct error *err)
{
    const char *path = invocation_operand(in, 0);
    struct key_id id;
    size_t count = 0;

    if (path[0] == '\0' || (path[0] == '-' && path[1] == '\0')) {
        return error_set(err, ST_INVALID, "FILE must be a path: a key is never printed");
    }
    if (key_file_add_new(path, clock_wall_ms(&system_clock), &id, &count, err) != ST_OK) {
        return ST_FAILED;
    }
    if (count == 1) {
        output_add_line(&in->out, "Made %s, with key %s.", path, id.text);
        output_add_line(&in->out, "Start every node with it as --key-file. If the store has states "
                                  "already, first run `tfledger rekey --authenticate`.");
    } else {
        output_add_line(&in->out, "Added key %s to %s, which now holds %zu.", id.text, path, count);
        output_add_line(&in->out, "First copy the file to every node, then run `tfledger rekey`.");
    }
    output_add_line(&in->out,
                    "Keep a copy apart from the store: without it, no state can be read.");
    return ST_OK;
}

const struct command command_key_new = {
    .name = "key new",
    .operands = "FILE",
    .summary = "Make a key file, or add a key to one",
    .details = "The keys are for encryption at rest. The file gets mode 0600, and keeps the keys "
               "that it has. Nodes write with the new key once `rekey` runs, or one of them "
               "restarts. See docs/reference/encryption.md.",
    .example = "tfledger key new /etc/tfledger/keys",
    .run = run_key_new,
};
