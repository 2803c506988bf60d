/* Creating, changing and deleting a workspace. */
#include "backend/ledger/recover/change.h"
#include "backend/ledger/lock/locking.h"
#include "backend/ledger/states.h"
#include "backend/workspaces/edit.h"
#include "backend/workspaces/import.h"
#include "backend/workspaces/variables.h"
#include "base/text.h"

/* The next entry, in the making. */
struct draft {
    struct registry_view view;
    struct workspace old;
    json_t *row;
    json_t *changed;   /* The names of settings. */
    json_t *variables; /* With values, if they change. */
    json_t *edit;
    json_t *report; /* Of an import. */
};

static void draft_release(struct draft *draft)
{
    registry_view_release(&draft->view);
    workspace_release(&draft->old);
    json_decref(draft->row);
    json_decref(draft->changed);
    json_decref(draft->variables);
    json_decref(draft->edit);
    json_decref(draft->report);
}

static enum status draft_init(struct draft *draft, struct workspaces *workspaces,
                              const struct name *name, struct error *err)
{
    enum status status = registry_read(workspaces->registry, name->text, false, &draft->view, err);

    if (status == ST_OK) {
        workspace_init(&draft->old, workspaces, &draft->view, name);
        draft->row = draft->old.row.json == NULL ? json_pack("{s{}}", "settings")
                                                 : json_deep_copy(draft->old.row.json);
        draft->changed = json_array();
    }
    return status;
}

static enum status draft_variables(struct draft *draft, struct workspaces *workspaces,
                                   const json_t *items, struct error *err)
{
    json_t *settings = json_object_get(draft->row, "settings");
    size_t others = json_array_size(draft->changed);
    json_auto_t *variables = json_is_null(items) ? json_array() : NULL;
    enum status status = ST_OK;

    /* Without reading the old ones, so that there is a way on from a damaged body. */
    if (json_is_null(items) && json_object_get(settings, "variables") != NULL) {
        json_array_append_new(draft->changed, json_string("variables"));
    } else if (!json_is_null(items)) {
        bool encrypted = ledger_options_of(workspaces->options.ledger)->keys != NULL;

        status = workspaces_variables(workspaces, &draft->old, &variables, err);
        if (status == ST_OK) {
            status = variables_merge(items, encrypted, variables, draft->changed, err);
        }
    }
    if (status != ST_OK || json_array_size(draft->changed) == others) {
        return status;
    }
    json_object_del(settings, "variables");
    json_object_del(draft->row, "variables_at");
    if (json_array_size(variables) > 0) {
        json_object_set_new(settings, "variables", variables_without_values(variables));
        doc_set_number(draft->row, "variables_at", draft->view.head.number + 1);
        draft->variables = json_pack("{sO}", "variables", variables);
    }
    return ST_OK;
}

static enum status draft_edit(struct draft *draft, struct workspaces *workspaces,
                              const struct workspace_request *request, struct error *err)
{
    json_t *settings = json_object_get(draft->row, "settings");
    enum status status = ST_OK;

    if (request->source == NULL) {
        draft->edit = json_deep_copy(request->edit);
    } else {
        status = import_settings(workspaces, &draft->old, request, draft->row, &draft->edit,
                                 &draft->report, err);
    }
    if (status == ST_OK) {
        status = edit_apply(draft->edit, request->grants, settings, err);
    }
    const json_t *items = json_object_get(draft->edit, "variables");
    edit_list_changes(draft->old.row.settings, settings, draft->changed);
    if (status == ST_OK && items != NULL) {
        status = draft_variables(draft, workspaces, items, err);
    }
    if (request->source == NULL) {
        import_note_changes(draft->row, draft->changed);
    }
    return status;
}

json_t *workspace_record_new(enum kind kind, const struct workspace_request *request)
{
    json_t *fields = record_new(kind, &request->actor, request->reason);

    doc_set_text(fields, "workspace", request->name->text);
    return fields;
}

static enum status try_change(struct workspaces *workspaces,
                              const struct workspace_request *request, struct workspace *changed,
                              json_t **report, struct error *err)
{
    SCOPED(draft) draft = {0};
    SCOPED(entry) head = {0};
    enum status status = draft_init(&draft, workspaces, request->name, err);

    if (status == ST_OK) {
        status = revision_check(request->actor.revision, workspace_revision(&draft.old),
                                "the workspace", err);
    }
    if (status == ST_OK && draft.old.row.json == NULL) {
        status = workspaces_state_head(workspaces, request->name, &head, err);
    }
    bool is_new = draft.old.row.json == NULL && !state_is_live(&head);
    if (status == ST_OK && is_new) {
        status = edit_apply(request->first_edit, request->grants,
                            json_object_get(draft.row, "settings"), err);
    }
    if (status == ST_OK) {
        status = draft_edit(&draft, workspaces, request, err);
    }
    if (status != ST_OK) {
        return status;
    }
    bool settles = is_new || edit_goes_beyond_labels(draft.edit);

    if (is_new || json_array_size(draft.changed) > 0 || (settles && draft.old.doubted)) {
        json_auto_t *fields =
            workspace_record_new(is_new ? KIND_WORKSPACE_CREATE : KIND_WORKSPACE_CHANGE, request);

        doc_set_text(draft.row, "created_by", is_new ? request->actor.name : NULL);
        if (is_new) {
            doc_set_number(draft.row, "created_at", draft.view.head.number + 1);
        }
        if (settles) {
            doc_set_number(draft.row, "settled_at", draft.view.head.number + 1);
        }
        if (draft.view.damaged > 0 && !edit_goes_beyond_labels(draft.edit)) {
            doc_set_flag(fields, "labels_only", true);
        }
        doc_set_text(fields, "source", request->source);
        json_object_set(fields, "changed", draft.changed);
        json_object_set(fields, "row", draft.row);
        json_object_set(draft.view.rows, request->name->text, draft.row);
        status = registry_append(workspaces->registry, &draft.view, fields, draft.variables, err);
    }
    if (status == ST_OK) {
        workspace_init(changed, workspaces, &draft.view, request->name);
    }
    if (status == ST_OK && report != NULL) {
        json_object_set_new(draft.report, "created", json_boolean(is_new));
        json_object_set(draft.report, "changed", draft.changed);
        *report = json_incref(draft.report);
    }
    return status;
}

static enum status commit_change(struct workspaces *workspaces,
                                 const struct workspace_request *request, struct workspace *changed,
                                 json_t **report, struct error *err)
{
    enum status status = ST_EXISTS;

    if (!workspace_name_fits(request->name->text)) {
        return error_refuse(err, CAUSE_BAD_NAME,
                            "%s cannot be a workspace, whose name is ORGANIZATION/NAME with one "
                            "slash",
                            request->name->text);
    }
    /* Each further round means that another entry was committed. */
    while (status == ST_EXISTS) {
        status = try_change(workspaces, request, changed, report, err);
    }
    return status;
}

enum status workspaces_change(struct workspaces *workspaces,
                              const struct workspace_request *request, struct workspace *changed,
                              struct error *err)
{
    return commit_change(workspaces, request, changed, NULL, err);
}

enum status workspaces_import(struct workspaces *workspaces,
                              const struct workspace_request *request, json_t **report,
                              struct error *err)
{
    SCOPED(workspace) changed = {0};

    return commit_change(workspaces, request, &changed, report, err);
}

/* Whoever may write can create one by a typing mistake, and so may take that back. */
static enum status check_may_delete(const struct workspace_request *request,
                                    const struct registry_view *view, const struct entry *head,
                                    struct error *err)
{
    const json_t *row = json_object_get(view->rows, request->name->text);
    const char *obstacle = NULL;

    if (grants_allow(request->grants, ACTION_ADMIN, request->name->text)) {
        return ST_OK;
    }
    if (state_is_live(head)) {
        obstacle = "it has a state";
    } else if (edit_goes_beyond_labels(json_object_get(row, "settings"))) {
        obstacle = "it has settings";
    } else if (row != NULL &&
               !text_equals(doc_text(row, "created_by", NULL), request->actor.name)) {
        obstacle = "somebody else created it";
    } else if (row != NULL && view->damaged > 0) {
        obstacle = "a damaged entry of " WORKSPACES_JOURNAL " may hold its settings";
    }
    return obstacle == NULL
               ? ST_OK
               : error_refuse(err, CAUSE_FORBIDDEN,
                              "%s may not delete the workspace %s: %s, so that needs the role "
                              "admin on it. Ask an admin, or for that grant",
                              request->actor.name, request->name->text, obstacle);
}

static enum status check_empty(const struct name *name, const struct entry *head, struct error *err)
{
    int64_t resources = state_is_live(head) ? doc_number(head->record, "resources", -1) : 0;

    /* A client takes any 409 to mean that there are resources, and drops the text. */
    if (resources < 0) {
        return error_refuse(err, CAUSE_OPAQUE,
                            "this server cannot see whether the state of %s has resources. If "
                            "`state list` shows none, delete with -force",
                            name->text);
    }
    return resources == 0 ? ST_OK
                          : error_refuse(err, CAUSE_NOT_EMPTY,
                                         "the state of %s still has resources, which nothing would "
                                         "track any more. Destroy "
                                         "them first, or delete with -force",
                                         name->text);
}

static enum status try_delete(struct workspaces *workspaces,
                              const struct workspace_request *request, bool force,
                              struct error *err)
{
    SCOPED(registry_view) view = {0};
    SCOPED(entry) head = {0};
    SCOPED(entry) tombstone = {0};
    SCOPED(server_lock) server_lock = {0};
    struct ledger *ledger = workspaces->options.ledger;
    json_auto_t *fields = workspace_record_new(KIND_WORKSPACE_DELETE, request);
    enum status status =
        registry_read(workspaces->registry, request->name->text, false, &view, err);
    const json_t *row = json_object_get(view.rows, request->name->text);

    if (status == ST_OK) {
        status = workspaces_state_head(workspaces, request->name, &head, err);
    }
    if (status == ST_OK) {
        status = check_may_delete(request, &view, &head, err);
    }
    if (status == ST_OK && !force) {
        status = check_empty(request->name, &head, err);
    }
    if (status == ST_OK && state_is_live(&head)) {
        struct change_request change = {request->name, request->actor, request->reason,
                                        head.number};

        status = ledger_delete(ledger, &change, &tombstone, err);
    }
    if (status != ST_OK || row == NULL) {
        return status;
    }
    /* A first apply may be under way, or have just ended. */
    status = server_lock_init(&server_lock, ledger, request->name, &request->actor, "delete", err);
    if (status == ST_OK && state_is_live(&server_lock.head)) {
        return error_refuse(err, CAUSE_HEAD_MOVED,
                            "%s was written meanwhile, so the workspace stays. Look again with: "
                            "tfledger history %s",
                            request->name->text, name_as_word(request->name).text);
    }
    return status == ST_OK ? registry_append(workspaces->registry, &view, fields, NULL, err)
                           : status;
}

enum status workspaces_delete(struct workspaces *workspaces,
                              const struct workspace_request *request, bool force,
                              struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        status = try_delete(workspaces, request, force, err);
    }
    return status;
}
