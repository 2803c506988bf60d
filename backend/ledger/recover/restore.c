#include "backend/ledger/recover/restore.h"

#include "backend/ledger/read.h"
#include "backend/ledger/records/version.h"
#include "backend/tfstate/copy_instances.h"
#include "backend/tfstate/delta.h"
#include "backend/tfstate/identity.h"
#include "base/budget.h"
#include "base/text.h"

struct restoring {
    struct ledger *ledger;
    const struct restore_request *request;
    struct restore_plan *plan;
};

void restore_plan_release(struct restore_plan *plan)
{
    side_release(&plan->sides[0]);
    side_release(&plan->sides[1]);
    side_release(&plan->result);
    json_decref(plan->warnings);
    secrets_release(&plan->secrets);
    *plan = (struct restore_plan){0};
}

static enum status check_sides(const struct side *head, const struct side *source,
                               const struct name *name, struct error *err)
{
    const char *lineage = version_of(&head->entry).content.lineage;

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
    if (span_of(lineage).len > 0 &&
        !text_equals(lineage, version_of(&source->entry).content.lineage)) {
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

/* A warning has quotation marks only in its addresses. */
static void add_warning(struct restore_plan *plan, const char *text)
{
    SCOPED_FREE char *shown = secrets_hide_keys(&plan->secrets, text);

    json_array_append_new(plan->warnings, doc_string(shown));
}

/* Not every move shows as one: `state mv` can shift objects between addresses that both sides have.
 */
static void warn_of_shared_ids(const struct delta *since, const struct address *address,
                               struct restore_plan *plan)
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
            SCOPED_FREE char *text =
                mem_printf("%s and %s have the same id, so both would manage one object",
                           row->before->address, other);

            add_warning(plan, text);
        }
    }
}

static enum status find_warnings(struct restore_plan *plan, const struct address *address,
                                 struct error *err)
{
    const struct side *head = &plan->sides[0];
    const struct side *source = &plan->sides[1];
    SCOPED(delta) since = {0};

    delta_between(&source->inventory, &head->inventory, &since);
    /* An instance may be named in two warnings, and those are copied into the reply. */
    enum status status = budget_reserve(4 * delta_rows_bytes(&since), err);
    if (status != ST_OK) {
        return status;
    }
    plan->warnings = json_array();
    for (size_t i = 0; i < since.count; i++) {
        const struct delta_row *row = &since.rows[i];
        SCOPED_FREE char *text = NULL;

        if (row->action == DELTA_MOVED && address_covers(address, row->before->address)) {
            text = mem_printf("%s has moved to %s since, so both would manage one object",
                              row->before->address, row->after->address);
        } else if (row->action == DELTA_ADDED && address_covers(address, row->after->address)) {
            text = mem_printf("%s is not in %s, and stays as it is", row->after->address,
                              side_ref_name(source->ref).text);
        } else if (row->action == DELTA_CHANGED && row->after->kind == ITEM_MANAGED &&
                   address_covers(address, row->after->address) &&
                   !text_equals(row->before->id, row->after->id)) {
            text = mem_printf("%s has another id today, and no state would manage that object",
                              row->after->address);
        }
        if (text != NULL) {
            add_warning(plan, text);
        }
    }
    warn_of_shared_ids(&since, address, plan);
    return ST_OK;
}

static enum status make_plan(void *self, const struct entry *newest, struct body **body,
                             struct error *err)
{
    const struct restoring *restoring = self;
    const struct restore_request *request = restoring->request;
    const struct name *name = request->change.name;
    struct restore_plan *plan = restoring->plan;
    struct side *head = &plan->sides[0];
    struct side *source = &plan->sides[1];

    head->ref.number = newest->number;
    source->ref = request->source;

    enum status status = sides_load(plan->sides, restoring->ledger, name, err);
    if (status == ST_OK) {
        status = check_sides(head, source, name, err);
    }
    if (status == ST_OK) {
        status = sides_add_secrets(head, source, request->variables, &plan->secrets, err);
    }
    if (status == ST_OK) {
        status = copy_instances(side_state(head), side_state(source),
                                side_ref_name(source->ref).text, request->address, &plan->secrets,
                                &plan->result.body, &plan->result.inventory, err);
    }
    if (status != ST_OK) {
        return status;
    }
    SCOPED(delta) delta = {0};
    delta_between(&head->inventory, &plan->result.inventory, &delta);
    if (delta.count == 0) {
        return error_refuse(
            err, CAUSE_NOT_RESTORABLE,
            "%s is already as it is in %s, so nothing was changed. `tfledger blame` "
            "shows the versions that changed it",
            buf_text(&request->address->text), side_ref_name(source->ref).text);
    }
    *body = plan->result.body;
    return find_warnings(plan, request->address, err);
}

enum status restore_preview(struct ledger *ledger, const struct restore_request *request,
                            struct restore_plan *plan, struct error *err)
{
    struct restoring restoring = {ledger, request, plan};
    SCOPED(entry) head = {0};
    struct body *body = NULL;
    enum status status = ledger_head(ledger, request->change.name, &head, err);

    return status == ST_OK ? make_plan(&restoring, &head, &body, err) : status;
}

enum status restore_perform(struct ledger *ledger, const struct restore_request *request,
                            struct restore_plan *plan, struct entry *appended, struct error *err)
{
    struct restoring restoring = {ledger, request, plan};
    json_auto_t *notes = json_object();

    doc_set_text(notes, "resource", buf_text(&request->address->text));
    doc_set_number(notes, request->source.is_refusal ? "from_refusal" : "from_version",
                   request->source.number);
    return ledger_amend(ledger, &request->change,
                        &(struct amendment){KIND_RESTORE, notes, make_plan, &restoring}, appended,
                        err);
}
