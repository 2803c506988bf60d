#include "backend/api/plan.h"

#include "backend/api/download.h"
#include "backend/api/handlers.h"
#include "backend/api/routes.h"
#include "backend/api/view.h"
#include "backend/insight/diff.h"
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
