#include "backend/ledger/recover/restore.h"

#include "backend/tfstate/delta.h"
#include "backend/tfstate/identity.h"
#include "base/budget.h"
#include "base/text.h"

static enum status check_sides(const struct plan *plan, struct error *err)
{
    const struct side *head = &plan->sides[PLAN_HEAD];
    const struct side *source = &plan->sides[PLAN_SOURCE];
    const struct name *name = plan->change.name;

    if (head->body == NULL) {
        return error_refuse(err, CAUSE_NO_STATE,
                            "%s is deleted or was never written, so there is nothing to restore "
                            "into. Use `tfledger rollback` or `tfledger adopt`",
                            name->text);
    }
    if (source->body == NULL) {
        return error_refuse(err, CAUSE_NO_VERSION,
                            "%s has no content. Choose another from: tfledger history %s",
                            side_ref_name(source->ref).text, name_as_word(name).text);
    }
    if (plan_has_other_lineage(plan, source)) {
        return error_refuse(err, CAUSE_LINEAGE_MISMATCH,
                            "%s has another lineage, so it may be another stack's, and both would "
                            "then manage the resource. Use `import`, or take the whole of it with "
                            "`tfledger rollback` or `tfledger adopt`",
                            side_ref_name(source->ref).text);
    }
    return ST_OK;
}

/* What names the real object that the row's item stands for, or NULL if the row leaves that as it
 * was. The caller frees it. */
static char *object_changed(const struct item *item, const struct item *other)
{
    struct sha256_hex identity;

    if (item == NULL || !identity_of(item, false, &identity) ||
        (other != NULL && text_equals(item->id, other->id))) {
        return NULL;
    }
    return mem_strdup(identity.text);
}

/* Not every move shows as one: `state mv` can shift objects between addresses that both sides have.
 */
static void warn_of_shared_ids(const struct delta *since, const struct address *address,
                               struct plan *plan)
{
    json_auto_t *staying = json_object();

    for (size_t i = 0; i < since->count; i++) {
        const struct delta_row *row = &since->rows[i];
        SCOPED_FREE char *object = object_changed(row->after, row->before);

        if (object != NULL &&
            (row->action != DELTA_CHANGED || !address_covers(address, row->after->address))) {
            doc_set_text(staying, object, row->after->address);
        }
    }
    for (size_t i = 0; i < since->count; i++) {
        const struct delta_row *row = &since->rows[i];
        SCOPED_FREE char *object = object_changed(row->before, row->after);
        const char *other =
            object == NULL ? NULL : json_string_value(json_object_get(staying, object));

        if (other != NULL && address_covers(address, row->before->address)) {
            plan_warn(plan, "%s and %s have the same id, so both would manage one object",
                      row->before->address, other);
        }
    }
}

static enum status find_warnings(struct plan *plan, const struct address *address,
                                 struct error *err)
{
    const struct side *head = &plan->sides[PLAN_HEAD];
    const struct side *source = &plan->sides[PLAN_SOURCE];
    SCOPED(delta) since = {0};

    delta_between(&source->inventory, &head->inventory, &since);
    /* An instance may be named in two warnings, and those are copied into the reply. */
    enum status status = budget_reserve(4 * delta_rows_bytes(&since), err);
    if (status != ST_OK) {
        return status;
    }
    for (size_t i = 0; i < since.count; i++) {
        const struct delta_row *row = &since.rows[i];

        if (row->action == DELTA_MOVED && address_covers(address, row->before->address)) {
            plan_warn(plan, "%s has moved to %s since, so both would manage one object",
                      row->before->address, row->after->address);
        } else if (row->action == DELTA_ADDED && address_covers(address, row->after->address)) {
            plan_warn(plan, "%s is not in %s, and stays as it is", row->after->address,
                      side_ref_name(source->ref).text);
        }
    }
    warn_of_shared_ids(&since, address, plan);
    return ST_OK;
}

static enum status check_address(struct plan *plan, const struct address *address,
                                 struct error *err)
{
    const struct side *source = &plan->sides[PLAN_SOURCE];
    struct suggestion nearest = {.typed = buf_text(&address->text)};

    for (size_t i = 0; i < source->inventory.count; i++) {
        const struct item *item = &source->inventory.items[i];

        if (item->kind != ITEM_OUTPUT && address_covers(address, item->address)) {
            return ST_OK;
        }
    }
    for (size_t i = 0; i < source->inventory.count; i++) {
        if (source->inventory.items[i].kind != ITEM_OUTPUT) {
            SCOPED_FREE char *shown =
                secrets_hide_keys(&plan->secrets, source->inventory.items[i].address);

            address_offer(&nearest, shown);
        }
    }
    error_format(err, CAUSE_NO_RESOURCE, "%s has no resource at %s",
                 side_ref_name(source->ref).text, nearest.typed);
    suggestion_append(&nearest,
                      "`tfledger blame` shows the versions that had it; an output comes back "
                      "with the next apply",
                      err);
    return ST_REFUSED;
}

static enum status plan_restore(const void *self, struct plan *plan, struct error *err)
{
    const struct restore_request *request = self;
    const char *address = buf_text(&request->address->text);
    enum status status = plan_load(plan, request->source, err);

    if (status == ST_OK) {
        status = check_sides(plan, err);
    }
    if (status == ST_OK) {
        status = plan_merge(plan, MERGE_OVERLAY, request->address, err);
    }
    if (status == ST_OK) {
        status = check_address(plan, request->address, err);
    }
    if (status != ST_OK) {
        return status;
    }
    if (!plan_changes_something(plan)) {
        return error_refuse(
            err, CAUSE_NOT_RESTORABLE,
            "%s is already as it is in %s, so nothing was changed. `tfledger blame` "
            "shows the versions that changed it",
            address, side_ref_name(request->source).text);
    }
    plan->version.resource = address;
    if (request->source.is_refusal) {
        plan->version.from_refusal = request->source.number;
    } else {
        plan->version.from_version = request->source.number;
    }
    return find_warnings(plan, request->address, err);
}

struct planner restore_planner(const struct restore_request *request)
{
    return (struct planner){KIND_RESTORE, plan_restore, request};
}
