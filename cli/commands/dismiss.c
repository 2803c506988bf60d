#include <inttypes.h>

#include "backend/journal/ranges.h"
#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"

/* Going from the refusal to the current version leaves untracked what only the refusal tracks. A
 * refusal that cannot be read can still be dismissed. */
static enum status show_only_in_refusal(struct invocation *in, int64_t id, int64_t head,
                                        json_t *plan, struct error *err)
{
    SCOPED_FREE char *path =
        client_path(&in->state, "diff?from=refusal:%" PRId64 "&to=%" PRId64 "&limit=1", id, head);
    json_auto_t *diff = NULL;
    enum status status = client_get(in->client, path, &diff, err);
    const json_t *objects = json_object_get(diff, "untracked");

    if (status == ST_REFUSED || status == ST_DAMAGED) {
        output_add_line(&in->out, "What only the refusal tracks cannot be shown: %s.",
                        err->message);
        doc_set_text(plan, "message", err->message);
        return ST_OK;
    }
    if (status != ST_OK) {
        return status;
    }
    doc_copy_member(plan, diff, "untracked");
    output_add_line(&in->out, "%s",
                    json_array_size(objects) == 0
                        ? "The current version tracks every object that the refusal does."
                        : "Warning: only the refusal tracks these objects. If they exist, this "
                          "state does not manage them:");
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i);

        output_add_line(&in->out, "    %s%s", doc_text(object, "address", ""),
                        doc_flag(object, "replaced") ? " (the state has another object there)"
                                                     : "");
    }
    return ST_OK;
}

static enum status preview_dismissal(struct invocation *in, int64_t id, json_t *request,
                                     json_t **plan, struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "refusals/%" PRId64, id);
    json_auto_t *head = NULL;
    json_auto_t *refusal = NULL;
    SCOPED(buf) ids = {0};
    enum status status = change_read_head(in, &head, err);

    doc_set_number(request, "refusal", id);
    doc_set_number(request, "expect", doc_number(head, "version", 0));
    if (status == ST_OK) {
        status = change_preview(in, "dismiss", request, plan, err);
    }
    if (status == ST_OK) {
        status = client_get(in->client, path, &refusal, err);
    }
    if (status != ST_OK) {
        return status;
    }
    output_add_line(&in->out, "This dismisses a refused write to %s:", in->state.text);
    describe_refusal(&in->out, "Write:", refusal);
    if (ranges_count(json_object_get(*plan, "decides")) > 1) {
        cell_ranges(&ids, *plan, "decides");
        output_add_line(&in->out,
                        "Refusals %s are tries of one client, and are dismissed together.",
                        buf_text(&ids));
    }
    return show_only_in_refusal(in, id, doc_number(head, "version", 0), *plan, err);
}

static enum status run_dismiss(struct invocation *in, struct error *err)
{
    json_auto_t *request = json_object();
    json_auto_t *plan = NULL;
    json_auto_t *reply = NULL;
    int64_t id = 0;

    if (argument_number(invocation_operand(in, 1), "ID", &id, err) != ST_OK) {
        return ST_INVALID;
    }
    enum status status = preview_dismissal(in, id, request, &plan, err);
    if (status != ST_OK) {
        return status;
    }
    output_add_line(&in->out, "The state stays as it is, and the write stays kept.");
    if (invocation_has(in, &flag_dry_run)) {
        change_report(in, plan, "This is a dry run, so nothing was changed.");
        return ST_OK;
    }
    status = change_post(in, "dismiss", request, &reply, err);
    if (status == ST_OK) {
        change_report(in, reply, "Refusal %" PRId64 " of %s is dismissed.", id, in->state.text);
    }
    return status;
}

const struct command command_dismiss = {
    .name = "dismiss",
    .operands = "NAME ID",
    .summary = "Decide that a refused write is not wanted",
    .details = "The refusal stops waiting, and the state stays as it is. The command first lists "
               "the objects that only the refusal tracks. A dismissed refusal can still be merged "
               "or adopted. `refusals` and `why` give the ID.",
    .example = "tfledger dismiss prod/network 3 --reason 'pushed from the wrong folder'",
    .flags = {&flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_dismiss,
};
