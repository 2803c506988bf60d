#include "migrate/sources/hcp_objects.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

void hcp_workspace_release(struct hcp_workspace *found)
{
    json_decref(found->workspace);
    json_decref(found->project);
    json_decref(found->bindings);
    json_decref(found->variables);
    json_decref(found->variable_sets);
}

static const json_t *related(const json_t *object, const char *name)
{
    return json_object_get(json_object_get(json_object_get(object, "relationships"), name), "data");
}

const char *hcp_project_id(const json_t *workspace)
{
    return doc_text(related(workspace, "project"), "id", NULL);
}

bool hcp_is_stateless(const json_t *workspace)
{
    return json_is_null(related(workspace, "current-state-version"));
}

static const json_t *attributes_of(const json_t *object)
{
    return json_object_get(object, "attributes");
}

void hcp_add_version(struct source_versions *versions, const json_t *object)
{
    const json_t *attributes = attributes_of(object);
    const json_t *author = related(object, "created-by");
    const char *id = doc_text(object, "id", "");
    const char *status = doc_text(attributes, "status", "");

    if (id[0] == '\0' || text_equals(status, "pending") || text_equals(status, "discarded")) {
        return;
    }
    struct source_version *version = source_versions_add(versions);
    version->id = mem_strdup(id);
    version->actor = mem_strdup(doc_text(author, "id", NULL));
    units_parse_time(doc_text(attributes, "created-at", ""), &version->time_ms);
}

static json_t *bindings_of(const json_t *rows)
{
    json_t *bindings = json_object();

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = attributes_of(json_array_get(rows, i));

        doc_set_text(bindings, doc_text(row, "key", ""), doc_text(row, "value", ""));
    }
    return bindings;
}

/* An empty value arrives as null, like a sensitive one. `hcl` means nothing in an environment. */
static json_t *variables_of(const json_t *rows)
{
    json_t *variables = json_array();

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = attributes_of(json_array_get(rows, i));
        const char *category = doc_text(row, "category", "terraform");
        bool sensitive = doc_flag(row, "sensitive");

        json_array_append_new(
            variables,
            json_pack("{ss ss sb sb ss*}", "key", doc_text(row, "key", ""), "category", category,
                      "hcl", doc_flag(row, "hcl") && !text_equals(category, "env"), "sensitive",
                      sensitive, "value", sensitive ? NULL : doc_text(row, "value", "")));
    }
    return variables;
}

static void add_notes(const struct hcp_workspace *found, struct strings *notes)
{
    const char *mode = doc_text(attributes_of(found->workspace), "execution-mode", "local");

    if (!text_equals(mode, "local")) {
        strings_add(notes, SPAN("it ran remotely there. A local run gets no variable from the "
                                "server; for remote runs here, set --mode remote"));
    }
    if (found->project == NULL && hcp_project_id(found->workspace) != NULL) {
        strings_add(notes, SPAN("the token may not see its project, so that is left out"));
    }
    if (found->variables == NULL) {
        strings_add(notes, SPAN("the token may not read its variables, so they are left out"));
    }
    for (size_t i = 0; i < json_array_size(found->variable_sets); i++) {
        strings_printf(
            notes,
            "the variable set %s is left out. Set the variables that it needs from there by hand",
            doc_text(attributes_of(json_array_get(found->variable_sets, i)), "name", ""));
    }
}

json_t *hcp_settings(const struct hcp_workspace *found, struct strings *notes)
{
    const json_t *attributes = attributes_of(found->workspace);
    const char *directory = doc_text(attributes, "working-directory", "");
    json_t *settings = json_object();

    json_object_set_new(settings, "tags", json_deep_copy(json_object_get(attributes, "tag-names")));
    if (found->bindings != NULL) {
        json_object_set_new(settings, "tag_bindings", bindings_of(found->bindings));
    }
    doc_set_text(settings, "project", doc_text(attributes_of(found->project), "name", NULL));
    /* There, a leading slash stands for the top of the upload. */
    doc_set_text(settings, "working_directory", directory + strspn(directory, "/"));
    /* So that a server whose default is remote does not change where it runs. */
    if (text_equals(doc_text(attributes, "execution-mode", NULL), "local")) {
        doc_set_text(settings, "mode", "local");
    }
    if (found->variables != NULL) {
        json_object_set_new(settings, "variables", variables_of(found->variables));
    }
    add_notes(found, notes);
    return settings;
}
