#include "backend/api/plan.h"

#include "backend/api/download.h"
#include "backend/api/handlers.h"
#include "backend/api/reads.h"
#include "backend/api/routes.h"
#include "backend/api/view.h"
#include "backend/insight/diff.h"
#include "backend/ledger/recover/merge.h"
#include "backend/ledger/recover/past_moves.h"
#include "backend/ledger/recover/restore.h"
#include "backend/workspaces/workspaces.h"
#include "base/budget.h"

struct plan plan_for_exchange(const struct exchange *exchange)
{
    return (struct plan){.ledger = exchange->ledger,
                         .change = {&exchange->name, exchange->actor, NULL, CHANGE_ANY_HEAD}};
}

/* What one side has at a conflict's address. */
static json_t *view_conflict_side(const struct item *item, struct secrets *secrets)
{
    json_t *view = item != NULL ? json_object() : json_null();
    SCOPED(buf) id = {0};

    if (item != NULL && item->id[0] != '\0') {
        secrets_add_masked(secrets, span_of(item->id), &id);
        doc_set_text(view, "id", buf_text(&id));
    }
    return view;
}

static enum status add_conflicts(json_t *list, struct plan *plan, struct error *err)
{
    static const char *const causes[] = {
        [CONFLICT_BOTH_CHANGED] = "both_changed",
        [CONFLICT_NO_BASE] = "no_base",
        [CONFLICT_SAME_OBJECT] = "same_object",
        [CONFLICT_RESOURCE_SHAPE] = "resource_shape",
    };
    static const char *const decisions[] = {[MERGE_OURS] = "ours", [MERGE_THEIRS] = "theirs"};
    enum status status = ST_OK;

    for (size_t i = 0; status == ST_OK && i < plan->conflicts.count; i++) {
        const struct merge_conflict *conflict = &plan->conflicts.items[i];
        SCOPED_FREE char *message = merge_conflict_explain(conflict);
        json_t *view = json_object();

        doc_set_text(view, "address", conflict->address);
        doc_set_text(view, "cause", causes[conflict->cause]);
        doc_set_text(view, "message", message);
        json_object_set_new(view, "ours", view_conflict_side(conflict->ours, &plan->secrets));
        json_object_set_new(view, "theirs", view_conflict_side(conflict->theirs, &plan->secrets));
        doc_set_text(view, "decision", decisions[conflict->decision]);
        json_array_append_new(list, view);
        status = budget_reserve(0, err);
    }
    return status;
}

static enum status reply_preview(struct exchange *exchange, struct plan *plan, struct error *err)
{
    json_auto_t *view =
        json_pack("{so so so so s[]}", "head", view_side(&plan->sides[PLAN_HEAD]), "source",
                  view_side(&plan->sides[PLAN_SOURCE]), "base", view_side(&plan->base), "warnings",
                  doc_strings(&plan->warnings), "conflicts");
    SCOPED_BODY *reply = NULL;
    enum status status = add_conflicts(json_object_get(view, "conflicts"), plan, err);

    if (plan->conflicts.count > 0) {
        reads_note(exchange, GIVES_IDS,
                   (struct access_row){.version = plan->sides[PLAN_HEAD].entry.number});
    }
    if (status == ST_OK) {
        status = budget_reserve(2 * json_dumpb(view, NULL, 0, JSON_COMPACT), err);
    }
    if (status == ST_OK) {
        status = diff_write(&plan->sides[PLAN_HEAD], &plan->result,
                            &(struct diff_options){.secrets = &plan->secrets}, view, &reply, err);
    }
    return status == ST_OK ? download_whole(&exchange->request->reply, reply, err) : status;
}

enum status plan_answer(struct exchange *exchange, struct plan *plan, struct planner planner,
                        bool dry_run, struct error *err)
{
    SCOPED(entry) appended = {0};
    json_auto_t *variables = NULL;
    enum status status =
        workspaces_secrets(exchange->options->workspaces, &exchange->name, &variables, err);

    plan->variables = variables;
    if (status == ST_OK) {
        status = dry_run ? plan_preview(plan, planner, err)
                         : plan_perform(plan, planner, &appended, err);
    }
    plan->variables = NULL;
    if (status == ST_OK && dry_run) {
        struct going_back change = {&exchange->name, &plan->sides[PLAN_HEAD],
                                    &plan->sides[PLAN_SOURCE], &plan->result.inventory,
                                    &plan->secrets};

        status = past_moves_warn(exchange->ledger, &change, &plan->warnings, err);
    }
    if (status != ST_OK) {
        return status;
    }
    return dry_run ? reply_preview(exchange, plan, err) : change_reply_version(exchange, &appended);
}

enum status change_restore_address(struct exchange *exchange, struct error *err)
{
    SCOPED(plan) plan = plan_for_exchange(exchange);
    SCOPED(address) address = {0};
    const char *text = "";
    int64_t version = 0;
    int64_t refusal = 0;
    bool dry_run = false;
    const struct parameter body[] = {
        {"address", .text = &text},
        {"version", .number = &version},
        {"refusal", .number = &refusal},
        {"dry_run", .dry_run = &dry_run},
        {"expect", .expect = &plan.change.expect},
        {"reason", .reason = &plan.change.reason},
    };

    if (exchange_read_body(exchange, body, COUNT_OF(body), err) != ST_OK) {
        return ST_INVALID;
    }
    if ((version == 0) == (refusal == 0)) {
        return error_set(err, ST_INVALID, "send an address, and either a version or a refusal");
    }
    struct restore_request request = {&address, {refusal != 0, version + refusal}};
    enum status status = address_parse(text, &address, err);
    return status == ST_OK ? plan_answer(exchange, &plan, restore_planner(&request), dry_run, err)
                           : status;
}

struct choices {
    struct merge_choice *items;
    size_t count;
};

static void choices_release(struct choices *choices)
{
    for (size_t i = 0; i < choices->count; i++) {
        address_release(&choices->items[i].address);
    }
    free(choices->items);
}

static enum status read_choices(const json_t *list, enum merge_side side, struct choices *choices,
                                struct error *err)
{
    const char *name = side == MERGE_OURS ? "ours" : "theirs";
    bool is_valid = list == NULL || json_is_array(list);

    for (size_t i = 0; is_valid && i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        struct merge_choice choice = {.side = side};

        is_valid = text != NULL;
        if (is_valid && address_parse(text, &choice.address, err) != ST_OK) {
            return error_wrap(err, ST_REFUSED, "read a choice of %s", name);
        }
        choices->items = mem_grow(choices->items, choices->count, sizeof(choice));
        choices->items[choices->count++] = choice;
    }
    return is_valid ? ST_OK : error_set(err, ST_INVALID, "%s must be a list of addresses", name);
}

/* The route's variant is KIND_MERGE or KIND_REVERT. */
enum status change_merge(struct exchange *exchange, struct error *err)
{
    bool reverts = exchange->route->variant == KIND_REVERT;
    SCOPED(plan) plan = plan_for_exchange(exchange);
    SCOPED(choices) choices = {0};
    struct merge_target target = {.base = MERGE_FIND_BASE};
    const json_t *ours = NULL;
    const json_t *theirs = NULL;
    bool dry_run = false;
    const struct parameter body[] = {
        {reverts ? "version" : "refusal", .number = &target.number, .required = true},
        {"ours", .json = &ours},
        {"theirs", .json = &theirs},
        {"force", .flag = &target.force},
        {"dry_run", .dry_run = &dry_run},
        {"expect", .expect = &plan.change.expect},
        {"reason", .reason = &plan.change.reason},
        {"base", .expect = &target.base}, /* Last, since a revert does not take it. */
    };
    enum status status = exchange_read_body(exchange, body, COUNT_OF(body) - reverts, err);

    if (status == ST_OK) {
        status = read_choices(ours, MERGE_OURS, &choices, err);
    }
    if (status == ST_OK) {
        status = read_choices(theirs, MERGE_THEIRS, &choices, err);
    }
    if (status != ST_OK) {
        return status;
    }
    plan.choices = choices.items;
    plan.choice_count = choices.count;
    return plan_answer(exchange, &plan, reverts ? revert_planner(&target) : merge_planner(&target),
                       dry_run, err);
}
