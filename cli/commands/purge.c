#include <inttypes.h>

#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"
#include "cli/purge_containing.h"

static const struct flag flag_refusal = {"refusal", "ID",
                                         .help = "Purge this refused write instead"};
static const struct flag flag_containing = {
    "containing", "FILE",
    .help = "Take NAME as a pattern, and purge all that holds the secret in FILE (- for standard "
            "input)"};

static void describe_copies(struct invocation *in, const json_t *reply)
{
    const json_t *copies = json_object_get(reply, "copies");
    const json_t *versions = json_object_get(copies, "versions");
    const json_t *refusals = json_object_get(copies, "refusals");
    struct name_word word = name_as_word(&in->state);

    output_add_line(&in->out,
                    json_array_size(versions) + json_array_size(refusals) > 0
                        ? "These have the same content, and keep it until they are purged:"
                        : "No other version or refusal was found with the same content.");
    for (size_t i = 0; i < json_array_size(versions); i++) {
        int64_t number = json_integer_value(json_array_get(versions, i));

        output_add_line(&in->out, "  tfledger purge %s %" PRId64 "%s", word.text, number,
                        number == doc_number(reply, "head", 0) ? "  # current: replace it first"
                                                               : "");
    }
    for (size_t i = 0; i < json_array_size(refusals); i++) {
        output_add_line(&in->out, "  tfledger purge --refusal %" PRId64 " %s",
                        (int64_t)json_integer_value(json_array_get(refusals, i)), word.text);
    }
    if (doc_flag(copies, "incomplete")) {
        output_add_line(&in->out, "Some could not be compared, so there may be more.");
    }
    output_add_line(&in->out, "Versions with other content may hold the same secret: change it.");
}

static void describe_runs(struct invocation *in, const json_t *plan)
{
    const json_t *runs = json_object_get(plan, "runs");

    if (json_array_size(runs) > 0) {
        output_add_line(&in->out,
                        "These remote runs wrote it or planned from it, so their files go too:");
    }
    for (size_t i = 0; i < json_array_size(runs); i++) {
        output_add_line(&in->out, "  run %" PRId64 ": its plan, logs, variables and configuration",
                        (int64_t)json_integer_value(json_array_get(runs, i)));
    }
}

/* Describes what would go, and gives the server's dry run. */
static enum status preview_purge(struct invocation *in, json_t *request, json_t **plan,
                                 struct error *err)
{
    int64_t refusal = doc_number(request, "refusal", 0);
    SCOPED_FREE char *record =
        client_path(&in->state, "%s/%" PRId64, refusal != 0 ? "refusals" : "versions",
                    doc_number(request, "version", refusal));
    json_auto_t *target = NULL;
    enum status status = client_get(in->client, record, &target, err);

    if (status == ST_OK) {
        status = change_preview(in, "purge", request, plan, err);
    }
    if (status != ST_OK) {
        return status;
    }
    output_add_line(&in->out,
                    "This removes content from the history of %s, for good:", in->state.text);
    (refusal != 0 ? describe_refusal : describe_version)(&in->out, "Purge:", target);
    describe_runs(in, *plan);
    describe_copies(in, *plan);
    return ST_OK;
}

static enum status run_purge(struct invocation *in, struct error *err)
{
    json_auto_t *request = json_object();
    json_auto_t *plan = NULL;
    json_auto_t *reply = NULL;
    int64_t version = 0;
    int64_t refusal = 0;

    if (invocation_has(in, &flag_containing)) {
        return invocation_operand(in, 1) == NULL && !invocation_has(in, &flag_refusal)
                   ? purge_containing(in, invocation_value(in, &flag_containing), err)
                   : error_set(err, ST_INVALID,
                               "--containing takes one pattern, and no VERSION or --refusal. Put "
                               "the pattern in quotes, so that the shell leaves it alone");
    }
    if (argument_number(invocation_operand(in, 1), "VERSION", &version, err) != ST_OK ||
        argument_number(invocation_value(in, &flag_refusal), "--refusal", &refusal, err) != ST_OK) {
        return ST_INVALID;
    }
    if ((version == 0) == (refusal == 0)) {
        return error_set(err, ST_INVALID,
                         "give either VERSION or --refusal ID, or else --containing FILE");
    }
    doc_set_number(request, version != 0 ? "version" : "refusal", version + refusal);
    enum status status = preview_purge(in, request, &plan, err);
    if (status != ST_OK) {
        return status;
    }
    if (invocation_has(in, &flag_dry_run)) {
        change_report(in, plan, "This was a dry run: nothing was changed.");
        return ST_OK;
    }
    status = change_post(in, "purge", request, &reply, err);
    if (status != ST_OK) {
        return status;
    }
    change_report(in, reply, "The content is gone, and event %" PRId64 " records that.",
                  doc_number(reply, "event", 0));
    if (!json_equal(json_object_get(plan, "copies"), json_object_get(reply, "copies"))) {
        describe_copies(in, reply);
    }
    return ST_OK;
}

const struct command command_purge = {
    .name = "purge",
    .operands = "NAME [VERSION]",
    .summary = "Remove an old version's content, for good",
    .details =
        "The record of who wrote the version stays. The remote runs that wrote it or "
        "planned from it are purged too. Other versions with the same content are named, "
        "but are not removed. The current version and pinned versions cannot be purged. With "
        "--containing, it finds a leaked secret in the versions, refusals, runs and "
        "variables of all states that match a pattern such as 'prod/*', and purges those. See "
        "docs/reference/retention.md.",
    .example = "tfledger purge prod/network 41 --reason 'leaked database password'",
    .flags = {&flag_refusal, &flag_containing, &flag_dry_run, &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_purge,
};
