/* merge and revert, which join the current version with another side. */
#include <inttypes.h>

#include "base/text.h"
#include "cli/client/change.h"
#include "cli/output/describe.h"
#include "cli/output/differences.h"
#include "cli/output/output.h"

static const struct flag flag_ours = {
    "ours", "ADDRESS", .repeats = true,
    .help = "Decide the conflicts at this address for the current version"};
static const struct flag flag_theirs = {
    "theirs", "ADDRESS", .repeats = true,
    .help = "Decide the conflicts at this address for the other side"};
static const struct flag flag_base = {"base", "VERSION",
                                      .help = "The version that the refused write was made from, "
                                              "or 0 for none. By default the server finds it"};
static const struct flag flag_other_lineage = {
    "force", .help = "Go ahead although the lineage is not the current version's"};

static bool reverts(const struct invocation *in)
{
    return in->command == &command_revert;
}

static void set_choices(json_t *request, const struct invocation *in, const struct flag *flag)
{
    SCOPED(strings) addresses = {0};

    invocation_values(in, flag, &addresses);
    json_object_set_new(request, flag->name, doc_strings(&addresses));
}

static void describe_sides(struct invocation *in, const json_t *plan)
{
    const json_t *source = json_object_get(plan, "source");
    const json_t *base = json_object_get(plan, "base");
    int64_t first = doc_number(source, "version", 0) + 1;
    int64_t last = doc_number(base, "version", 0);

    if (!reverts(in)) {
        output_add_line(&in->out, "This merges refusal %" PRId64 " into the state %s:",
                        doc_number(source, "id", 0), in->state.text);
    } else if (first == last) {
        output_add_line(&in->out, "This takes back version %" PRId64 " of the state %s:", last,
                        in->state.text);
    } else {
        output_add_line(
            &in->out, "This takes back versions %" PRId64 " to %" PRId64 " of the state %s:", first,
            last, in->state.text);
    }
    describe_side(&in->out, "Ours:", json_object_get(plan, "head"));
    describe_side(&in->out, "Theirs:", source);
    describe_side(&in->out, "Base:", base);
}

static void describe_conflict_side(struct buf *out, const json_t *conflict, const char *side)
{
    const json_t *item = json_object_get(conflict, side);
    const char *id = doc_text(item, "id", NULL);

    output_add_line(out, "      %s has %s%s%s", side,
                    json_is_null(item) ? "nothing there"
                    : id != NULL       ? "the id "
                                       : "it",
                    id != NULL ? id : "",
                    text_equals(doc_text(conflict, "decision", NULL), side) ? " (chosen)" : "");
}

/* Returns how many are undecided. */
static size_t describe_conflicts(struct buf *out, const json_t *conflicts)
{
    size_t undecided = 0;

    if (json_array_size(conflicts) > 0) {
        output_add_line(out, "Conflicts:");
    }
    for (size_t i = 0; i < json_array_size(conflicts); i++) {
        const json_t *conflict = json_array_get(conflicts, i);

        undecided += json_object_get(conflict, "decision") == NULL;
        output_add_line(out, "  ! %s: %s", doc_text(conflict, "address", ""),
                        doc_text(conflict, "message", ""));
        describe_conflict_side(out, conflict, "ours");
        describe_conflict_side(out, conflict, "theirs");
    }
    return undecided;
}

static enum status run_merge(struct invocation *in, struct error *err)
{
    json_auto_t *request = json_object();
    json_auto_t *plan = NULL;
    int64_t number = 0;

    if (argument_number(invocation_operand(in, 1), reverts(in) ? "VERSION" : "ID", &number, err) !=
        ST_OK) {
        return ST_INVALID;
    }
    doc_set_number(request, reverts(in) ? "version" : "refusal", number);
    doc_set_flag(request, "force", invocation_has(in, &flag_other_lineage));
    doc_set_text(request, "base", invocation_value(in, &flag_base));
    set_choices(request, in, &flag_ours);
    set_choices(request, in, &flag_theirs);

    enum status status = change_preview(in, in->command->name, request, &plan, err);
    if (status != ST_OK) {
        return status;
    }
    describe_sides(in, plan);
    differences_add(&in->out, plan);

    size_t undecided = describe_conflicts(&in->out, json_object_get(plan, "conflicts"));
    differences_add_warnings(&in->out, plan);
    if (undecided > 0) {
        output_set_json(in, plan);
        return error_refuse(err, CAUSE_CONFLICT,
                            "%zu conflict%s undecided, so nothing was changed. For each, pass "
                            "--ours ADDRESS to keep what the current version has, or --theirs "
                            "ADDRESS to take what %s had",
                            undecided, undecided == 1 ? " is" : "s are",
                            reverts(in) ? "the version before the operation" : "the refused write");
    }
    doc_set_number(request, "expect", doc_number(json_object_get(plan, "head"), "version", 0));
    return change_conclude(in, in->command->name, request, plan, err);
}

const struct command command_merge = {
    .name = "merge",
    .operands = "NAME ID",
    .summary = "Join a refused write with what was written since",
    .details = "The new version has the changes of both, so the resources of both applies are "
               "tracked. If both changed one instance or output, nothing is changed until --ours "
               "(the current version) or --theirs (the refused write) decides it. `refusals` and "
               "`why` give the ID.",
    .example = "tfledger merge prod/network 3 --theirs aws_instance.web",
    .flags = {&flag_ours, &flag_theirs, &flag_base, &flag_other_lineage, &flag_dry_run,
              &flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .run = run_merge,
};

const struct command command_revert = {
    .name = "revert",
    .operands = "NAME VERSION",
    .summary = "Take back one old operation, and keep the later ones",
    .details = "VERSION is any version of the operation. If a later operation changed the same "
               "instance or output, nothing is changed until --ours (the current version) or "
               "--theirs (the version before the operation) decides it. This changes the state, "
               "not the infrastructure.",
    .example = "tfledger revert prod/network 41 --reason 'bad state rm'",
    .flags = {&flag_ours, &flag_theirs, &flag_other_lineage, &flag_dry_run, &flag_reason, &flag_yes,
              &flag_json},
    .groups = FOR_CLIENT,
    .run = run_merge,
};
