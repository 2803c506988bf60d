#include "cli/checkpoint.h"

#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/output.h"

struct printing {
    struct buf *out;
    bool started;
    size_t heads;
    size_t damaged;
};

static enum status print_page(void *self, const json_t *page, struct error *err)
{
    struct printing *printing = self;
    const json_t *rows = json_object_get(page, "journals");

    if (!printing->started) {
        checkpoint_add_start(printing->out, doc_text(page, "store", ""));
        printing->started = true;
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *damage = doc_text(row, "damage", NULL);

        if (doc_number(row, "number", 0) > 0) {
            checkpoint_add_head(printing->out, doc_text(row, "journal", ""), row);
            printing->heads++;
        }
        if (damage != NULL) {
            output_note("%s", damage);
            printing->damaged++;
        }
    }
    return output_flush(printing->out, err);
}

static enum status run_checkpoint(struct invocation *in, struct error *err)
{
    struct printing printing = {.out = &in->out};
    enum status status = client_each_page(in->client, "/v1/journals?heads=true", "journals",
                                          print_page, &printing, err);

    if (status != ST_OK) {
        return status;
    }
    checkpoint_add_end(&in->out, printing.heads);
    if (printing.damaged > 0) {
        return error_set(
            err, ST_DAMAGED,
            "the checkpoint has only the number of a damaged newest object, and cannot vouch for "
            "the history before it. Keep the last one too, and run: tfledger verify");
    }
    return ST_OK;
}

const struct command command_checkpoint = {
    .name = "checkpoint",
    .summary = "Print hashes that `verify` can compare with later",
    .details = "Keep the output outside the store. With it, `tfledger verify --against FILE` also "
               "notices that the newest versions or a whole state were removed, or that a history "
               "was rewritten. It holds names and hashes, and no state content.",
    .example = "tfledger checkpoint > checkpoint.txt",
    .groups = FOR_CLIENT | FOR_STORE,
    .run = run_checkpoint,
};
