#include "backend/workspaces/import.h"

#include <string.h>

#include "backend/workspaces/edit.h"
#include "backend/workspaces/variables.h"
#include "base/text.h"

enum {
    OFFERED_VARIABLES_MAX = 2000,
    /* Marks outlast their variables, and the row must fit into a record. */
    MARKS_MAX = 1500,
};

struct sifting {
    const struct workspace_request *request;
    bool has_runs;
    json_t *marks; /* By name: true while it is as it came, false once it is this server's. */
    json_t *edit;
    json_t *report;
};

static void report(struct sifting *sifting, const char *list, const char *text)
{
    json_array_append_new(json_object_get(sifting->report, list), doc_string(text));
}

static void refuse(struct sifting *sifting, const char *name, struct error *why)
{
    error_prefix(why, "%s", name);
    report(sifting, "refused", why->message);
}

/* Whether `offered` should replace `here`. NULL stands for a setting that is not set. */
static bool is_due(struct sifting *sifting, const char *name, const json_t *here,
                   const json_t *offered)
{
    const json_t *mark = json_object_get(sifting->marks, name);
    bool differs = here != offered && !json_equal(here, offered);

    if (json_is_true(mark) || (mark == NULL && here == NULL)) {
        return differs;
    }
    if (offered != NULL) {
        json_object_set_new(sifting->marks, name, json_false());
    }
    if (offered != NULL && differs) {
        report(sifting, "kept", name);
    }
    return false;
}

static void mark_taken(struct sifting *sifting, const char *name, const json_t *offered)
{
    if (offered == NULL) {
        json_object_del(sifting->marks, name);
    } else {
        doc_set_flag(sifting->marks, name, true);
    }
}

static void sift_member(struct sifting *sifting, const char *key, const json_t *here,
                        const json_t *value)
{
    json_auto_t *edit = json_pack("{sO}", key, value);
    json_auto_t *alone = json_object();
    struct error why = {0};

    if (edit_apply(edit, sifting->request->grants, alone, &why) != ST_OK) {
        refuse(sifting, key, &why);
        return;
    }
    if (!is_due(sifting, key, here, json_object_get(alone, key))) {
        return;
    }
    if (text_equals(doc_text(alone, "mode", NULL), "remote") && !sifting->has_runs) {
        report(sifting, "refused",
               "mode: it is remote, and this server has runs turned off. Start it with --runs");
        return;
    }
    json_object_update(sifting->edit, edit);
    mark_taken(sifting, key, json_object_get(alone, key));
}

static char *name_of(const json_t *variable)
{
    return mem_printf("%s.%s", doc_text(variable, "category", "terraform"),
                      doc_text(variable, "key", ""));
}

static json_t *by_name(const json_t *variables)
{
    json_t *index = json_object();

    for (size_t i = 0; i < json_array_size(variables); i++) {
        SCOPED_FREE char *name = name_of(json_array_get(variables, i));

        json_object_set(index, name, json_array_get(variables, i));
    }
    return index;
}

/* In the form in which it would be stored. NULL if its value is sensitive, or is not given. */
static json_t *plain_variable(const json_t *item)
{
    const char *value = doc_flag(item, "sensitive") ? NULL : doc_text(item, "value", NULL);

    return value == NULL ? NULL
                         : json_pack("{ss ss sb sb ss}", "key", doc_text(item, "key", ""),
                                     "category", doc_text(item, "category", "terraform"), "hcl",
                                     doc_flag(item, "hcl"), "sensitive", false, "value", value);
}

/* `variables` follows along, so that the limits on all of them together are met. */
static void sift_variable(struct sifting *sifting, const char *name, const json_t *here,
                          const json_t *offered, json_t *variables)
{
    json_auto_t *plain = plain_variable(offered);
    struct error why = {0};
    bool due = is_due(sifting, name, here, plain);

    if (offered != NULL && plain == NULL && (here == NULL || due)) {
        report(sifting, "missing", name);
    }
    if (!due) {
        return;
    }
    json_auto_t *item = plain != NULL
                            ? json_incref(plain)
                            : json_pack("{ss ss sb}", "key", doc_text(here, "key", ""), "category",
                                        doc_text(here, "category", ""), "remove", true);
    if (variables_try(item, variables, &why) != ST_OK) {
        refuse(sifting, name, &why);
        return;
    }
    json_array_append(json_object_get(sifting->edit, "variables"), item);
    mark_taken(sifting, name, plain);
}

static void sift_variables(struct sifting *sifting, const json_t *items, json_t *variables)
{
    json_auto_t *here = by_name(variables);
    json_auto_t *offered = by_name(items);
    const char *name = NULL;
    json_t *variable = NULL;

    json_object_set_new(sifting->edit, "variables", json_array());
    json_object_foreach (here, name, variable) {
        if (json_object_get(offered, name) == NULL) {
            sift_variable(sifting, name, variable, NULL, variables);
        }
    }
    json_object_foreach (offered, name, variable) {
        sift_variable(sifting, name, json_object_get(here, name), variable, variables);
    }
    if (json_array_size(json_object_get(sifting->edit, "variables")) == 0) {
        json_object_del(sifting->edit, "variables");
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

static enum status check_marks(const json_t *row, struct error *err)
{
    const json_t *marks = json_object_get(json_object_get(row, "imported"), "settings");

    return json_object_size(marks) <= MARKS_MAX
               ? ST_OK
               : error_set(err, ST_INVALID,
                           "migrations have brought this workspace over %d different settings, so "
                           "it takes no more that way. Use `tfledger workspace set`",
                           MARKS_MAX);
}

/* What another source brought counts as this server's own. */
static json_t *marks_for(json_t *row, const char *source)
{
    json_t *imported = json_object_get(row, "imported");
    json_t *marks = json_object();
    const char *name = NULL;
    json_t *mark = NULL;

    json_object_foreach (json_object_get(imported, "settings"), name, mark) {
        json_object_set_new(marks, name,
                            json_boolean(json_is_true(mark) &&
                                         text_equals(doc_text(imported, "source", NULL), source)));
    }
    json_object_set_new(row, "imported", json_pack("{ss so}", "source", source, "settings", marks));
    return marks;
}

enum status import_settings(struct workspaces *workspaces, const struct workspace *workspace,
                            const struct workspace_request *request, json_t *row, json_t **edit,
                            json_t **report, struct error *err)
{
    const json_t *items = json_object_get(request->edit, "variables");
    json_auto_t *variables = NULL;
    const char *key = NULL;
    json_t *value = NULL;
    enum status status = check_offer(request->edit, workspace->settings.json, err);

    if (status == ST_OK) {
        status = check_marks(row, err);
    }
    if (status == ST_OK && workspace->row.json != NULL) {
        status = workspace_check_trusted(workspace, err);
    }
    if (status == ST_OK && items != NULL) {
        status = workspaces_variables(workspaces, workspace, &variables, err);
    }
    if (status != ST_OK) {
        return status;
    }
    struct sifting sifting = {
        .request = request,
        .has_runs = workspaces->options.runs,
        .marks = marks_for(row, request->source),
        .edit = json_object(),
        .report = json_pack("{s[] s[] s[]}", "kept", "missing", "refused"),
    };
    json_object_foreach ((json_t *)request->edit, key, value) {
        if (value == items) {
            sift_variables(&sifting, items, variables);
        } else {
            sift_member(&sifting, key, json_object_get(json_object_get(row, "settings"), key),
                        value);
        }
    }
    *edit = sifting.edit;
    *report = sifting.report;
    return ST_OK;
}

void import_note_changes(json_t *row, const json_t *changed)
{
    json_t *marks = json_object_get(json_object_get(row, "imported"), "settings");
    const char *name = NULL;
    json_t *mark = NULL;

    json_object_foreach (marks, name, mark) {
        for (size_t i = 0; i < json_array_size(changed); i++) {
            const char *text = json_string_value(json_array_get(changed, i));

            if (text_equals(text, name) ||
                (text_equals(text, "variables") && strchr(name, '.') != NULL)) {
                json_object_iter_set_new(marks, json_object_key_to_iter(name), json_false());
            }
        }
    }
}
