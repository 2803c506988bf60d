#include "backend/ledger/recover/merge.h"

#include <inttypes.h>

#include "backend/ledger/operation.h"
#include "backend/ledger/recover/merge_base.h"
#include "backend/ledger/recover/past_moves.h"

/* Merged into a deleted state, a change would leave only itself, without all the rest. */
static enum status check_not_deleted(const struct plan *plan, const char *command,
                                     struct error *err)
{
    if (plan->sides[PLAN_HEAD].body == NULL && entry_has_body(&plan->base.entry)) {
        return error_refuse(err, CAUSE_NO_STATE,
                            "%s is deleted, so there is nothing to merge with. Bring it back with "
                            "`tfledger undo` first, or use `tfledger %s`",
                            plan->change.name->text, command);
    }
    return ST_OK;
}

static enum status check_lineage(struct plan *plan, const struct side *side, bool is_allowed,
                                 struct error *err)
{
    if (!plan_has_other_lineage(plan, side)) {
        return ST_OK;
    }
    if (!is_allowed) {
        return error_refuse(err, CAUSE_LINEAGE_MISMATCH,
                            "%s has another lineage than the current version, so it may be another "
                            "stack's state, and both stacks would then manage its resources. If it "
                            "is this stack's, as after two first applies, pass --force",
                            side_ref_name(side->ref).text);
    }
    plan_warn(plan, "%s has another lineage, so make sure that it is not another stack's state",
              side_ref_name(side->ref).text);
    return ST_OK;
}

/* A base that cannot be read does not prevent a merge, but leaves every difference to the user. */
static enum status load_refusal_base(struct plan *plan, const struct merge_base *base,
                                     enum merge_mode *mode, struct error *err)
{
    enum status status = plan_load_base(plan, base->version, err);

    *mode = base->is_unsure ? MERGE_UNSURE_BASE : MERGE_THREE_WAY;
    if (status == ST_DAMAGED ||
        (status == ST_REFUSED && (err->cause == CAUSE_PURGED || err->cause == CAUSE_OPAQUE))) {
        plan_warn(plan,
                  "the refused write was made from version %" PRId64 ", which is purged, damaged "
                  "or encrypted, so every difference is a conflict",
                  base->version);
        *mode = MERGE_WITHOUT_BASE;
        return ST_OK;
    }
    if (base->version == 0 && !base->began_empty &&
        !plan_has_other_lineage(plan, &plan->sides[PLAN_SOURCE])) {
        plan_warn(plan, "the refused write was made from a version that is not in the history, so "
                        "every difference is a conflict");
        *mode = MERGE_WITHOUT_BASE;
    }
    return status;
}

static enum status refuse_empty_merge(const struct plan *plan, int64_t id,
                                      const struct merge_base *base, struct error *err)
{
    error_format(err, CAUSE_NOT_RESTORABLE,
                 "refusal %" PRId64 " has no change that the current version lacks, so there is "
                 "nothing to merge. ",
                 id);
    if (base->newer_refusal != 0) {
        error_append(err, "Its client wrote again. Run: tfledger merge %s %" PRId64,
                     name_as_word(plan->change.name).text, base->newer_refusal);
        return ST_REFUSED;
    }
    error_append(err,
                 "Close it with `tfledger dismiss %s %" PRId64
                 "`. If a first apply wrote it, its resources are only in its "
                 "errored.tfstate: see docs/reference/diff.md#two-first-applies",
                 name_as_word(plan->change.name).text, id);
    return ST_REFUSED;
}

static enum status plan_refusal_merge(const void *self, struct plan *plan, struct error *err)
{
    const struct merge_target *target = self;
    const struct side *refusal = &plan->sides[PLAN_SOURCE];
    struct merge_base base = {0};
    enum merge_mode mode = MERGE_THREE_WAY;
    enum status status = plan_load(plan, (struct side_ref){true, target->number}, err);

    if (status == ST_OK) {
        status = merge_base_find(plan->ledger, plan->change.name, &refusal->entry,
                                 plan->sides[PLAN_HEAD].ref.number, &base, err);
    }
    if (status == ST_OK) {
        status = check_lineage(plan, refusal, target->force || base.began_empty, err);
    }
    if (target->base != MERGE_FIND_BASE) {
        base = (struct merge_base){target->base, target->base == 0, false, base.newer_refusal};
    }
    if (status == ST_OK) {
        status = load_refusal_base(plan, &base, &mode, err);
    }
    if (status == ST_OK) {
        status = check_not_deleted(plan, "adopt", err);
    }
    if (status == ST_OK) {
        status = plan_merge(plan, mode, NULL, err);
    }
    if (status != ST_OK) {
        return status;
    }
    if (plan->conflicts.count == 0 && !plan_changes_something(plan)) {
        return refuse_empty_merge(plan, target->number, &base, err);
    }
    if (base.newer_refusal != 0) {
        plan_warn(plan,
                  "refusal %" PRId64 " looks like a later write of the same client, and would "
                  "have more of its work. Merge that one instead",
                  base.newer_refusal);
    }
    plan->version.from_refusal = refusal->entry.number;
    return ST_OK;
}

struct planner merge_planner(const struct merge_target *target)
{
    return (struct planner){KIND_MERGE, plan_refusal_merge, target};
}

static enum status plan_revert(const void *self, struct plan *plan, struct error *err)
{
    const struct merge_target *target = self;
    SCOPED(operations) found = {0};
    enum status status =
        operations_find_one(plan->ledger, plan->change.name, target->number, &found, err);

    if (status != ST_OK) {
        return status;
    }
    const struct operation *operation = operation_of(&found, target->number);

    if (operation->borders_damage) {
        plan_warn(plan, "a version next to this operation is damaged, so the operation may start "
                        "or end elsewhere. Check the changes against `tfledger history`");
    }
    status = past_move_check(plan->change.name, operation->last, err);
    if (status == ST_OK) {
        status = plan_load(plan, (struct side_ref){false, operation->before->number}, err);
    }
    if (status == ST_OK) {
        status = plan_load_base(plan, operation->last->number, err);
    }
    if (status == ST_OK) {
        status = check_not_deleted(plan, "rollback", err);
    }
    if (status == ST_OK) {
        status = check_lineage(
            plan, entry_has_body(&plan->base.entry) ? &plan->base : &plan->sides[PLAN_SOURCE],
            target->force, err);
    }
    if (status == ST_OK) {
        status = plan_merge(plan, MERGE_THREE_WAY, NULL, err);
    }
    if (status == ST_OK && plan->conflicts.undecided == 0 && !plan_changes_something(plan)) {
        return error_refuse(err, CAUSE_NOT_RESTORABLE,
                            "reverting version %" PRId64 " would change no resource or output of "
                            "the current version, so nothing was changed. `tfledger blame` shows "
                            "the versions that changed a resource",
                            target->number);
    }
    plan->version.reverts = operation->last->number;
    return status;
}

struct planner revert_planner(const struct merge_target *target)
{
    return (struct planner){KIND_REVERT, plan_revert, target};
}
