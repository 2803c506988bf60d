#include "backend/workspaces/import.h"

#include <string.h>

#include "backend/workspaces/edit.h"
#include "backend/workspaces/variables.h"
#include "base/text.h"

enum {
    OFFERED_VARIABLES_MAX = 2000,
    /* A variable's mark stays after it is removed, and the row must still fit into a record. */
    MARKS_MAX = 1500,
};

struct importing {
    const struct workspace_request *request;
    bool has_runs;
    json_t *marks; /* By name: true while it is as it came, false once it is this server's. */
    json_t *edit;
};

static void add_to_report(struct importing *importing, const char *list, const char *text)
{
    json_array_append_new(json_object_get(importing->request->report, list), doc_string(text));
}

static void report_refusal(struct importing *importing, const char *name, struct error *why)
{
    error_prefix(why, "%s", name);
    add_to_report(importing, "refused", why->message);
}

/* Whether `offered` should replace `here`. NULL stands for a setting that is not set. */
static bool is_due(struct importing *importing, const char *name, const json_t *here,
                   const json_t *offered)
{
    const json_t *mark = json_object_get(importing->marks, name);
    bool differs = here != offered && !json_equal(here, offered);

    if (json_is_true(mark) || (mark == NULL && here == NULL)) {
        return differs;
    }
    if (offered != NULL) {
        doc_set_flag(importing->marks, name, false);
    }
    if (offered != NULL && differs) {
        add_to_report(importing, "kept", name);
    }
    return false;
}

static void mark_taken(struct importing *importing, const char *name, const json_t *offered)
{
    if (offered == NULL) {
        json_object_del(importing->marks, name);
    } else {
        doc_set_flag(importing->marks, name, true);
    }
}

static void import_member(struct importing *importing, const char *key, const json_t *here,
                          const json_t *value)
{
    json_auto_t *edit = json_pack("{sO}", key, value);
    json_auto_t *alone = json_object();
    struct error why = {0};

    if (edit_apply(edit, importing->request->grants, alone, &why) != ST_OK) {
        report_refusal(importing, key, &why);
        return;
    }
    if (!is_due(importing, key, here, json_object_get(alone, key))) {
        return;
    }
    if (text_equals(workspace_settings_decode(alone).mode, "remote") && !importing->has_runs) {
        add_to_report(
            importing, "refused",
            "mode: it is remote, and this server has runs turned off. Start it with --runs");
        return;
    }
    json_object_update(importing->edit, edit);
    mark_taken(importing, key, json_object_get(alone, key));
}

static json_t *by_name(const json_t *variables)
{
    json_t *index = json_object();

    for (size_t i = 0; i < json_array_size(variables); i++) {
        SCOPED_FREE char *name = variable_full_name(json_array_get(variables, i));

        json_object_set(index, name, json_array_get(variables, i));
    }
    return index;
}

/* In the form in which it would be stored. NULL if its value is sensitive, or is not given. */
static json_t *plain_variable(const json_t *item)
{
    struct variable variable = variable_of_item(item);

    variable.json = NULL;
    return variable.sensitive || variable.value == NULL ? NULL : variable_encode(&variable);
}

/* `variables` follows along, so that the limits on all of them together are met. */
static void import_variable(struct importing *importing, const char *name, const json_t *here,
                            const json_t *offered, json_t *variables)
{
    json_auto_t *plain = plain_variable(offered);
    struct error why = {0};
    bool due = is_due(importing, name, here, plain);

    if (offered != NULL && plain == NULL && (here == NULL || due)) {
        add_to_report(importing, "missing", name);
    }
    if (!due) {
        return;
    }
    struct variable old = variable_of_item(here);
    json_auto_t *item = plain != NULL ? json_incref(plain)
                                      : json_pack("{ss ss sb}", "key", old.key, "category",
                                                  old.category, "remove", true);
    if (variables_try(item, variables, &why) != ST_OK) {
        report_refusal(importing, name, &why);
        return;
    }
    json_array_append(json_object_get(importing->edit, "variables"), item);
    mark_taken(importing, name, plain);
}

static void import_variables(struct importing *importing, const json_t *items, json_t *variables)
{
    json_auto_t *here = by_name(variables);
    json_auto_t *offered = by_name(items);
    const char *name = NULL;
    json_t *variable = NULL;

    json_object_set_new(importing->edit, "variables", json_array());
    json_object_foreach (here, name, variable) {
        if (json_object_get(offered, name) == NULL) {
            import_variable(importing, name, variable, NULL, variables);
        }
    }
    json_object_foreach (offered, name, variable) {
        import_variable(importing, name, json_object_get(here, name), variable, variables);
    }
    if (json_array_size(json_object_get(importing->edit, "variables")) == 0) {
        json_object_del(importing->edit, "variables");
    }
}

static enum status check_offer(const json_t *offer, const json_t *known, struct error *err)
{
    const json_t *items = json_object_get(offer, "variables");
    const char *key = NULL;
    json_t *value = NULL;
    bool sound = json_is_object(offer) && (items == NULL || json_is_array(items)) &&
                 json_array_size(items) <= OFFERED_VARIABLES_MAX;

    json_object_foreach ((json_t *)offer, key, value) {
        sound = sound && json_object_get(known, key) != NULL;
    }
    return sound ? ST_OK
                 : error_set(err, ST_INVALID,
                             "settings must be an object of a workspace's settings, and its "
                             "variables a list of up to %d",
                             OFFERED_VARIABLES_MAX);
}

static enum status check_marks(const json_t *imported, struct error *err)
{
    const json_t *marks = json_object_get(imported, "settings");

    return json_object_size(marks) <= MARKS_MAX
               ? ST_OK
               : error_set(err, ST_INVALID,
                           "migrations have brought this workspace over %d different settings, so "
                           "it takes no more that way. Use `tfledger workspace set`",
                           MARKS_MAX);
}

/* What another source brought counts as this server's own. */
static json_t *marks_for(json_t **imported, const char *source)
{
    json_auto_t *old = *imported;
    json_t *marks = json_object();
    const char *name = NULL;
    json_t *mark = NULL;

    json_object_foreach (json_object_get(old, "settings"), name, mark) {
        json_object_set_new(
            marks, name,
            json_boolean(json_is_true(mark) && text_equals(doc_text(old, "source", NULL), source)));
    }
    *imported = json_pack("{ss so}", "source", source, "settings", marks);
    return marks;
}

enum status import_settings(struct workspaces *workspaces, const struct workspace *workspace,
                            const struct workspace_request *request, json_t **imported,
                            json_t *edit, struct error *err)
{
    const json_t *items = json_object_get(request->edit, "variables");
    json_auto_t *variables = NULL;
    const char *key = NULL;
    json_t *value = NULL;
    enum status status = check_offer(request->edit, workspace->settings.json, err);

    if (status == ST_OK) {
        status = check_marks(*imported, err);
    }
    if (status == ST_OK && items != NULL) {
        status = workspaces_variables(workspaces, workspace, &variables, err);
    }
    if (status != ST_OK) {
        return status;
    }
    struct importing importing = {
        .request = request,
        .has_runs = workspaces->options.runs,
        .marks = marks_for(imported, request->source),
        .edit = edit,
    };
    json_object_update_new(request->report,
                           json_pack("{s[] s[] s[]}", "kept", "missing", "refused"));
    json_object_foreach ((json_t *)request->edit, key, value) {
        if (value == items) {
            import_variables(&importing, items, variables);
        } else {
            import_member(&importing, key, json_object_get(workspace->row.settings, key), value);
        }
    }
    return ST_OK;
}

void import_mark_changes(json_t *imported, const json_t *changed)
{
    json_t *marks = json_object_get(imported, "settings");
    const char *name = NULL;
    json_t *mark = NULL;

    json_object_foreach (marks, name, mark) {
        bool is_variable = strchr(name, '.') != NULL;

        if (doc_has_text(changed, name) || (is_variable && doc_has_text(changed, "variables"))) {
            json_object_iter_set_new(marks, json_object_key_to_iter(name), json_false());
        }
    }
}
