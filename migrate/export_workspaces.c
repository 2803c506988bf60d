#include "migrate/export_folder.h"
#include "migrate/export_parts.h"

static bool has_sensitive(const json_t *workspace)
{
    const json_t *variables = json_object_get(workspace, "variables");
    bool found = false;

    for (size_t i = 0; i < json_array_size(variables); i++) {
        found |= doc_flag(json_array_get(variables, i), "sensitive");
    }
    return found;
}

/* Settings that could not be read in full do not replace those of an earlier export. */
static enum status write_one(const char *root, const json_t *workspace, struct strings *notes,
                             struct error *err)
{
    SCOPED_FREE char *folder = mem_printf("%s/" EXPORT_WORKSPACES, root);
    struct name name;
    enum status status = name_parse(doc_text(workspace, "name", ""), &name, err);

    if (status != ST_OK) {
        return status;
    }
    if (doc_flag(workspace, "doubted") || json_object_get(workspace, "warning") != NULL) {
        return error_set(err, ST_DAMAGED, "%s: %s", name.text,
                         doc_text(workspace, "warning",
                                  "damage may have hidden a change. Run: tfledger verify"));
    }
    if (has_sensitive(workspace)) {
        strings_printf(notes, "%s: sensitive variables are exported without their values",
                       name.text);
    }
    SCOPED_FREE char *path = mem_printf("%s/%s", folder, name.flat);
    status = export_make_folder(folder, err);
    return status == ST_OK ? export_write_document(root, path, workspace, err) : status;
}

void export_workspaces(const struct export_plan *plan, struct export_outcome *outcome)
{
    json_auto_t *rows = NULL;
    struct error err = {0};

    if (plan->reader.workspaces(plan->reader.self, plan->prefix, &rows, &err) != ST_OK) {
        strings_printf(&outcome->problems, "the workspaces' settings: %s", err.message);
        return;
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (write_one(plan->root, json_array_get(rows, i), &outcome->notes, &err) != ST_OK) {
            strings_printf(&outcome->problems, "the workspaces' settings: %s", err.message);
        }
    }
}
