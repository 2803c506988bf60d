/* rollback, undo and adopt, which make old or refused content current. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/args/filters.h"
#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/client/pattern.h"
#include "cli/output/describe.h"
#include "cli/output/differences.h"
#include "cli/output/output.h"
#include "cli/rollback_many.h"

static const struct flag flag_at = {
    "at", "TIME", .help = "The version that was current then. Without a zone, TIME is in UTC"};

static bool adopts(const struct invocation *in)
{
    return in->command == &command_adopt;
}

static enum status get_diff(struct invocation *in, int64_t from, int64_t number, json_t **diff,
                            struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "diff?from=%" PRId64 "&to=%s%" PRId64, from,
                                         adopts(in) ? "refusal:" : "", number);

    return client_get(in->client, path, diff, err);
}

/* A head that cannot be read is a reason to go back, so it must not prevent that. */
static enum status preview_change(struct invocation *in, json_t *head, json_t *source,
                                  int64_t number, json_t **plan, struct error *err)
{
    enum status status = get_diff(in, doc_number(head, "version", 0), number, plan, err);

    if (status == ST_OK) {
        differences_add(&in->out, *plan);
        differences_add_warnings(&in->out, *plan);
    }
    if (status != ST_REFUSED) {
        return status;
    }
    json_auto_t *content = NULL;
    output_add_line(&in->out, "The differences cannot be shown: %s.", err->message);
    *plan =
        json_pack("{sO? sO so}", "from", head, "to", source, "message", doc_string(err->message));
    status = get_diff(in, 0, number, &content, err);
    return status == ST_REFUSED && (err->cause == CAUSE_OPAQUE || err->cause == CAUSE_TOO_LARGE)
               ? ST_OK
               : status;
}

/* `expect` is the head that `source` was chosen for, or NULL if it was chosen by its number. */
static enum status make_current(struct invocation *in, json_t *source, const json_t *expect,
                                struct error *err)
{
    json_auto_t *head = NULL;
    json_auto_t *plan = NULL;
    json_auto_t *request = json_object();
    enum status status = change_read_head(in, &head, err);
    const char *lineage = doc_text(head, "lineage", "");
    int64_t newest = doc_number(head, "version", 0);
    int64_t number = doc_number(source, adopts(in) ? "id" : "version", 0);

    if (status != ST_OK) {
        return status;
    }
    if (text_equals(doc_text(source, "kind", NULL), "delete")) {
        return error_refuse(err, CAUSE_NO_VERSION,
                            "that version deleted the state, and has no content. Choose another "
                            "from: tfledger history %s",
                            name_as_word(&in->state).text);
    }
    output_add_line(&in->out, "This changes the state %s:", in->state.text);
    change_describe_head(in, head);
    describe_side(&in->out, "To:", source);
    status = preview_change(in, head, source, number, &plan, err);
    if (status != ST_OK) {
        buf_release(&in->out);
        return status;
    }
    if (lineage[0] != '\0' && !text_equals(lineage, doc_text(source, "lineage", lineage))) {
        output_add_line(&in->out, "The lineage differs, so this may be another stack's state.");
    }
    output_add_line(&in->out, "That content becomes version %" PRId64 ", %s.", newest + 1,
                    doc_flag(source, "encrypted") ? "unchanged, since it is encrypted"
                                                  : "with a serial above every earlier one");
    if (in->command != &command_undo) {
        doc_set_number(request, adopts(in) ? "refusal" : "version", number);
    }
    doc_set_number(request, "expect", expect != NULL ? json_integer_value(expect) : newest);
    return change_conclude(in, in->command->name, request, plan, err);
}

static enum status make_numbered_current(struct invocation *in, struct error *err)
{
    json_auto_t *source = NULL;
    int64_t number = 0;

    if (argument_number(invocation_operand(in, 1), adopts(in) ? "ID" : "VERSION", &number, err) !=
        ST_OK) {
        return ST_INVALID;
    }
    SCOPED_FREE char *path =
        client_path(&in->state, "%s/%" PRId64, adopts(in) ? "refusals" : "versions", number);
    enum status status = client_get(in->client, path, &source, err);
    return status == ST_OK ? make_current(in, source, NULL, err) : status;
}

static enum status undo_last_operation(struct invocation *in, struct error *err)
{
    SCOPED_FREE char *path = client_path(&in->state, "undo");
    json_auto_t *found = NULL;
    enum status status = client_get(in->client, path, &found, err);

    if (status != ST_OK) {
        return status;
    }
    int64_t first = doc_number(json_object_get(found, "to"), "version", 0) + 1;
    int64_t last = doc_number(found, "head", 0);
    if (first == last) {
        output_add_line(&in->out, "Undoing version %" PRId64 ".", last);
    } else {
        output_add_line(&in->out, "Undoing versions %" PRId64 " to %" PRId64 ".", first, last);
    }
    if (json_object_get(found, "warning") != NULL) {
        output_add_line(&in->out, "Warning: %s.", doc_text(found, "warning", ""));
    }
    return make_current(in, json_object_get(found, "to"), json_object_get(found, "head"), err);
}

static bool is_narrowed(const struct invocation *in)
{
    return invocation_has(in, &flag_actor) || invocation_has(in, &flag_job);
}

static enum status roll_back_to_time(struct invocation *in, struct error *err)
{
    json_auto_t *preview = NULL;
    enum status status = rollback_many_preview(in, invocation_value(in, &flag_at), &preview, err);
    const json_t *row = json_array_get(json_object_get(preview, "states"), 0);

    if (status != ST_OK) {
        return status;
    }
    output_add_line(&in->out, "Going back to %s. A time without a zone is taken to be in UTC.",
                    doc_text(preview, "at", ""));
    if (pattern_has_asterisk(&in->state) || is_narrowed(in) ||
        text_equals(doc_text(row, "outcome", NULL), "unchanged")) {
        return rollback_many_conclude(in, preview, err);
    }
    /* Whoever names one state sees its whole diff, and decides for themselves. */
    if (json_object_get(row, "to") == NULL) {
        buf_release(&in->out);
        return error_set(err, ST_REFUSED, "%s cannot go back to %s: %s", in->state.text,
                         doc_text(preview, "at", ""), doc_text(row, "message", ""));
    }
    differences_add_warnings(&in->out, row);
    return make_current(in, json_object_get(row, "to"), json_object_get(row, "head"), err);
}

static enum status roll_back(struct invocation *in, struct error *err)
{
    bool by_time = invocation_has(in, &flag_at);

    if (by_time == (invocation_operand(in, 1) != NULL)) {
        return error_set(err, ST_INVALID,
                         "give either a VERSION or --at TIME; `tfledger history` shows both. Put "
                         "a pattern in quotes, so that the shell does not expand it");
    }
    if (!by_time && (is_narrowed(in) || pattern_has_asterisk(&in->state))) {
        return error_set(err, ST_INVALID,
                         "a pattern, --actor and --job need --at TIME in place of a VERSION");
    }
    if (by_time && pattern_read_name_or_prefix(in, err) != ST_OK) {
        return ST_INVALID;
    }
    return by_time ? roll_back_to_time(in, err) : make_numbered_current(in, err);
}

const struct command command_rollback = {
    .name = "rollback",
    .operands = "NAME [VERSION]",
    .summary = "Make an old version current again",
    .details =
        "The old content is saved as a new version, so nothing is lost, and saved plans go stale. "
        "This changes the state, not the infrastructure. Give --at in place of VERSION to choose "
        "by time. TIME is RFC 3339, or like '2026-01-31 09:30' or '2h ago'. With --at, a state "
        "that has not changed is skipped, and NAME may be a pattern such as 'prod/*'. Its states "
        "are frozen until all are done, and the same command finishes a rollback that has "
        "stopped. With --actor or --job, only their work is taken back, and a state with later "
        "work by others is left alone.",
    .example = "tfledger rollback prod/network 41 --reason 'bad state rm'",
    .flags = {&flag_at, &flag_actor, &flag_job, &flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = roll_back,
};

const struct command command_undo = {
    .name = "undo",
    .operands = "NAME",
    .summary = "Go back to before the last operation",
    .details = "It makes the version from before the last operation current again. That operation "
               "is usually an apply, but can be a `state rm`, a delete or a rollback. This changes "
               "the state, not the infrastructure.",
    .example = "tfledger undo prod/network --dry-run",
    .flags = {&flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = undo_last_operation,
};

const struct command command_adopt = {
    .name = "adopt",
    .operands = "NAME ID",
    .summary = "Make a refused write current",
    .details =
        "The refused write is saved as a new version, whatever its lineage and serial. The command "
        "first warns of the resources that it lacks. `refusals` and `why` give the ID.",
    .example = "tfledger adopt prod/network 3 --reason 'the apply lost its lock'",
    .flags = {&flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = make_numbered_current,
};
