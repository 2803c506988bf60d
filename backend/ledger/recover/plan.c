#include "backend/ledger/recover/plan.h"

#include <string.h>
#include <sys/param.h>

#include "backend/ledger/read.h"
#include "backend/tfstate/untracked.h"
#include "base/budget.h"
#include "base/text.h"

void plan_release(struct plan *plan)
{
    side_release(&plan->sides[PLAN_HEAD]);
    side_release(&plan->sides[PLAN_SOURCE]);
    side_release(&plan->base);
    side_release(&plan->result);
    merge_conflicts_release(&plan->conflicts);
    strings_release(&plan->warnings);
    secrets_release(&plan->secrets);
}

static enum status plan_at_head(struct plan *plan, struct planner planner, const struct entry *head,
                                struct error *err)
{
    /* It would build on an old version, and make that current. */
    enum status status = head_check_open(head, err);

    plan->sides[PLAN_HEAD].ref.number = head->number;
    plan->version = version_start(planner.kind, &plan->change.actor, plan->change.reason);
    return status == ST_OK ? planner.make(planner.self, plan, err) : status;
}

enum status plan_preview(struct plan *plan, struct planner planner, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = ledger_head(plan->ledger, plan->change.name, &head, err);

    return status == ST_OK || (status == ST_REFUSED && err->cause == CAUSE_NO_STATE)
               ? plan_at_head(plan, planner, &head, err)
               : status;
}

enum status plan_make(struct plan *plan, struct planner planner, const struct server_lock *lock,
                      struct error *err)
{
    const struct merge_conflicts *conflicts = &plan->conflicts;
    enum status status = plan_at_head(plan, planner, &lock->head, err);

    for (size_t i = 0; status == ST_OK && i < conflicts->count; i++) {
        if (conflicts->items[i].decision == MERGE_UNDECIDED) {
            status = error_refuse(err, CAUSE_CONFLICT,
                                  "%s is a conflict%s, so nothing was changed. A dry run lists the "
                                  "conflicts. Decide each as ours or theirs",
                                  conflicts->items[i].address,
                                  conflicts->undecided > 1 ? ", and there are more" : "");
        }
    }
    return status;
}

enum status plan_commit(const struct plan *plan, const struct server_lock *lock,
                        struct entry *appended, struct error *err)
{
    return change_commit_raised(lock, plan->change.name, plan->version, plan->result.body, appended,
                                err);
}

enum status plan_perform(struct plan *plan, struct planner planner, struct entry *appended,
                         struct error *err)
{
    SCOPED(server_lock) lock = {0};
    enum status status = change_begin(&lock, plan->ledger, &plan->change, planner.kind, err);

    if (status == ST_OK) {
        status = plan_make(plan, planner, &lock, err);
    }
    return status == ST_OK ? plan_commit(plan, &lock, appended, err) : status;
}

enum status plan_load(struct plan *plan, struct side_ref source, struct error *err)
{
    plan->sides[PLAN_SOURCE].ref = source;

    enum status status = sides_load(plan->sides, plan->ledger, plan->change.name, err);
    if (status == ST_REFUSED && err->cause == CAUSE_OPAQUE) {
        error_append(err, ". Take the whole of one side with `tfledger %s`",
                     source.is_refusal ? "adopt" : "rollback");
    }
    return status == ST_OK ? sides_add_secrets(&plan->sides[PLAN_HEAD], &plan->sides[PLAN_SOURCE],
                                               plan->variables, &plan->secrets, err)
                           : status;
}

enum status plan_load_base(struct plan *plan, int64_t version, struct error *err)
{
    struct side *base = &plan->base;

    base->ref.number = version;

    enum status status = side_read(base, plan->ledger, plan->change.name, err);
    if (status == ST_OK) {
        status = side_split(base, err);
    }
    body_free(base->body);
    base->body = NULL;
    return status == ST_OK ? inventory_add_secrets(&base->inventory, &plan->secrets, err) : status;
}

/* Marks the items of `side` that belong to a conflict which was decided for the other side. */
static bool *find_rejected(const struct plan *plan, const struct side *side)
{
    const struct inventory *inventory = &side->inventory;
    bool is_head = side == &plan->sides[PLAN_HEAD];
    bool *rejected = mem_alloc(inventory->count + 1);

    for (size_t i = 0; i < plan->conflicts.count; i++) {
        const struct merge_conflict *conflict = &plan->conflicts.items[i];
        const struct item *first = is_head ? conflict->ours : conflict->theirs;

        if (first != NULL && conflict->decision == (is_head ? MERGE_THEIRS : MERGE_OURS)) {
            memset(rejected + (first - inventory->items), true,
                   MIN(is_head ? conflict->ours_count : conflict->theirs_count,
                       inventory->count - (size_t)(first - inventory->items)));
        }
    }
    return rejected;
}

/* Names each real object of `side` that the decisions leave out of the result. */
static enum status warn_of_rejected(struct plan *plan, const struct side *side, struct error *err)
{
    SCOPED_FREE bool *rejected = find_rejected(plan, side);
    SCOPED(delta) delta = {0};
    SCOPED(untracked) untracked = {0};

    delta_between(&side->inventory, &plan->result.inventory, &delta);

    enum status status = budget_reserve(4 * delta_rows_bytes(&delta), err);
    if (status == ST_OK) {
        untracked_find(&delta, &untracked);
    }
    for (size_t i = 0; i < untracked.count; i++) {
        const struct item *item = untracked.rows[i]->before;
        SCOPED(buf) id = {0};

        if (rejected[item - side->inventory.items]) {
            secrets_add_masked(&plan->secrets, span_of(item->id), &id);
            plan_warn(plan,
                      "the object that %s has at %s%s%s will be untracked. If it still exists, "
                      "destroy it by hand, or import it at another address",
                      side_ref_name(side->ref).text, item->address,
                      id.len > 0 ? " with the id " : "", buf_text(&id));
        }
    }
    return status;
}

/* Choosing ours at one of an object's addresses and theirs at the other keeps both. */
static void warn_of_doubles(struct plan *plan)
{
    for (size_t i = 0; i < plan->conflicts.count; i++) {
        const struct merge_conflict *conflict = &plan->conflicts.items[i];
        const struct item *other =
            conflict->cause == CONFLICT_SAME_OBJECT && conflict->decision == MERGE_THEIRS
                ? inventory_find(&plan->result.inventory, conflict->other_address)
                : NULL;

        if (other != NULL && conflict->theirs != NULL &&
            text_equals(other->id, conflict->theirs->id)) {
            plan_warn(plan, "%s and %s have the same id, so both would manage one object",
                      conflict->theirs->address, other->address);
        }
    }
}

enum status plan_merge(struct plan *plan, enum merge_mode mode, const struct address *scope,
                       struct error *err)
{
    struct content_facts source = version_of(&plan->sides[PLAN_SOURCE].entry).content;
    struct merge_request request = {
        .base = side_state(&plan->base),
        .ours = side_state(&plan->sides[PLAN_HEAD]),
        .theirs = side_state(&plan->sides[PLAN_SOURCE]),
        .mode = mode,
        .scope = scope,
        .choices = plan->choices,
        .choice_count = plan->choice_count,
        .lineage = source.lineage,
        .client_version = source.client_version,
        .secrets = &plan->secrets,
    };

    enum status status =
        merge_states(&request, &plan->result.body, &plan->result.inventory, &plan->conflicts, err);
    if (status != ST_OK || plan->conflicts.count == plan->conflicts.undecided) {
        return status;
    }
    warn_of_doubles(plan);
    status = warn_of_rejected(plan, &plan->sides[PLAN_HEAD], err);
    return status == ST_OK ? warn_of_rejected(plan, &plan->sides[PLAN_SOURCE], err) : status;
}

bool plan_changes_something(const struct plan *plan)
{
    SCOPED(delta) delta = {0};

    delta_between(&plan->sides[PLAN_HEAD].inventory, &plan->result.inventory, &delta);
    return delta.count > 0;
}

bool plan_has_other_lineage(const struct plan *plan, const struct side *side)
{
    const char *lineage = version_of(&plan->sides[PLAN_HEAD].entry).content.lineage;

    return entry_has_body(&side->entry) && span_of(lineage).len > 0 &&
           !text_equals(lineage, version_of(&side->entry).content.lineage);
}

void plan_warn(struct plan *plan, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    SCOPED_FREE char *text = mem_vprintf(format, args);
    va_end(args);

    SCOPED_FREE char *shown = secrets_hide_keys(&plan->secrets, text);
    strings_add(&plan->warnings, span_of(shown));
}
