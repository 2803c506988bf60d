#include "backend/journal/label.h"
#include "cli/client/change.h"
#include "cli/output/output.h"
#include "cli/output/table.h"

static void cell_journal(struct buf *out, const json_t *row, const char *key)
{
    buf_add_text(out, journal_label(doc_text(row, key, "")).text);
}

static const struct column columns[] = {
    {"WHAT", "journal", .cell = cell_journal},
    {"HAD", "lost_head", cell_number, .right = true},
    {"HAS", "head", cell_number, .right = true},
    {0},
};

static void describe_losses(struct buf *out, const json_t *losses)
{
    if (json_array_size(losses) == 0) {
        output_add_line(out, "Nothing is known to be lost.");
        return;
    }
    output_add_line(out, "The store has lost the newest of these:");
    table_add(out, columns, losses);
    output_add_line(out, "Accepting gives up what is lost. A plan then does not know what the "
                         "lost versions created.");
    for (size_t i = 0; i < json_array_size(losses); i++) {
        const json_t *loss = json_array_get(losses, i);

        if (doc_flag(loss, "ends_credentials")) {
            output_add_line(out, "It also ends all of %s, since any of them may have been revoked.",
                            journal_label(doc_text(loss, "journal", "")).text);
        }
    }
}

static enum status run_store_accept(struct invocation *in, struct error *err)
{
    json_auto_t *request = json_object();
    json_auto_t *plan = NULL;
    json_auto_t *reply = NULL;
    enum status status = change_preview(in, "store/accept", request, &plan, err);

    if (status != ST_OK) {
        return status;
    }
    describe_losses(&in->out, json_object_get(plan, "losses"));
    if (invocation_has(in, &flag_dry_run)) {
        change_report(in, plan, "This was a dry run: nothing was changed.");
        return ST_OK;
    }
    status = change_post(in, "store/accept", request, &reply, err);
    if (status != ST_OK) {
        return status;
    }
    if (!json_equal(json_object_get(plan, "losses"), json_object_get(reply, "losses"))) {
        output_add_line(&in->out, "The store changed meanwhile.");
        describe_losses(&in->out, json_object_get(reply, "losses"));
    }
    change_report(in, reply,
                  "The store is accepted as it is. `tfledger refusals NAME` lists the lost "
                  "versions that a node still held, which you can adopt.");
    return ST_OK;
}

const struct command command_store_accept = {
    .name = "store accept",
    .summary = "Go on from a store that has gone back in time",
    .details =
        "After a restore from a backup, the nodes refuse each state that has lost its newest "
        "versions. This lists what is lost, and accepts the whole store as it is. If tokens or "
        "logins were lost, all earlier ones stop working. No node needs a restart.",
    .example = "tfledger store accept --dry-run",
    .flags = {&flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_store_accept,
};
