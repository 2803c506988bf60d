#include "backend/ledger/recover/merge.h"

#include <inttypes.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/read.h"
#include "backend/ledger/recover/earlier_version.h"
#include "backend/ledger/recover/merge_base.h"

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
    if (base->began_empty) {
        error_append(err, "A first apply that finds another's state sends that back, and keeps its "
                          "own in errored.tfstate. Send that file with `state push -force`, and "
                          "merge the refusal that this gives. Then close this one with: ");
    } else {
        error_append(err, "Close it with: ");
    }
    error_append(err, "tfledger dismiss %s %" PRId64, name_as_word(plan->change.name).text, id);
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

/* Gives the last version of the operation that has version `number`, and the one before it. */
static enum status find_operation(struct plan *plan, int64_t number, struct entry *last,
                                  struct earlier_version *before, struct error *err)
{
    const struct name *name = plan->change.name;
    enum status status = ledger_version(plan->ledger, name, number, last, err);

    if (status != ST_OK) {
        return status;
    }
    SCOPED(journal_iterator) later =
        journal_forwards(plan->ledger->journals, versions_of(name).text, number + 1,
                         plan->sides[PLAN_HEAD].ref.number, err);
    struct entry *entry = NULL;

    later.batch_size = 1;
    while ((entry = journal_next(&later)) != NULL && versions_share_operation(last, entry)) {
        entry_move(last, entry);
    }
    status = later.status == ST_OK ? ledger_before_operation(plan->ledger, name, last, before, err)
                                   : later.status;
    if (before->uncertain || (entry != NULL && entry->damage != NULL)) {
        plan_warn(plan, "a version next to this operation is damaged, so the operation may start "
                        "or end elsewhere. Check the changes against `tfledger history`");
    }
    return status;
}

static enum status plan_revert(const void *self, struct plan *plan, struct error *err)
{
    const struct merge_target *target = self;
    SCOPED(entry) last = {0};
    SCOPED(earlier_version) before = {0};
    enum status status = find_operation(plan, target->number, &last, &before, err);

    if (status == ST_OK) {
        status = plan_load(plan, (struct side_ref){false, before.version.number}, err);
    }
    if (status == ST_OK) {
        status = plan_load_base(plan, last.number, err);
    }
    if (status == ST_OK) {
        status = check_not_deleted(plan, "rollback", err);
    }
    if (status == ST_OK) {
        status =
            check_lineage(plan, entry_has_body(&last) ? &plan->base : &plan->sides[PLAN_SOURCE],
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
    plan->version.reverts = last.number;
    return status;
}

struct planner revert_planner(const struct merge_target *target)
{
    return (struct planner){KIND_REVERT, plan_revert, target};
}
