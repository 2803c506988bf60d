#include <unistd.h>

#include "backend/journal/ranges.h"
#include "base/text.h"
#include "migrate/disk.h"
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
    if (doc_flag(workspace, "has_forge_token")) {
        strings_printf(notes, "%s: the token for its repository is not exported", name.text);
    }
    SCOPED_FREE char *path = mem_printf("%s/%s", folder, name.flat);
    json_auto_t *settings = json_deep_copy(workspace);

    /* It is no setting, and changes with each poll. */
    json_object_del(settings, "git");
    status = export_make_folder(folder, err);
    return status == ST_OK ? export_write_document(root, path, settings, err) : status;
}

static void note_problem(struct export_outcome *outcome, const struct error *err)
{
    strings_printf(&outcome->problems, "the workspaces' settings: %s", err->message);
}

/* A file that does not say which entry its values came from may hold those of any. */
static bool was_purged(const json_t *saved, const json_t *purges)
{
    int64_t entry = doc_number(saved, "variables_at", 0);

    for (size_t i = 0; i < json_array_size(purges); i++) {
        const json_t *purge = json_array_get(purges, i);

        if (text_equals(doc_text(purge, "state", NULL), doc_text(saved, "name", "")) &&
            (entry == 0 || ranges_contain(json_object_get(purge, "entries"), entry))) {
            return true;
        }
    }
    return false;
}

/* `purges` is read for the first file that has variables. */
static enum status remove_purged_variables(const struct export_plan *plan, const char *path,
                                           json_t **purges, struct strings *notes,
                                           struct error *err)
{
    SCOPED(buf) text = {0};
    enum status status = disk_read(path, &text, err);
    json_auto_t *saved = doc_parse(buf_span(&text));

    if (status != ST_OK || json_array_size(json_object_get(saved, "variables")) == 0) {
        return status;
    }
    if (*purges == NULL) {
        status = plan->reader.workspace_purges(plan->reader.self, plan->prefix, purges, err);
    }
    if (status != ST_OK || !was_purged(saved, *purges)) {
        return status;
    }
    json_object_set_new(saved, "variables", json_array());
    status = export_write_document(plan->root, path, saved, err);
    if (status == ST_OK) {
        strings_printf(notes, "removed the variables from %s, which were purged", path);
    }
    return status;
}

/* Goes through the files that this run has not `written`, such as those of deleted workspaces. */
static void follow_workspace_purges(const struct export_plan *plan, const struct strings *written,
                                    struct export_outcome *outcome)
{
    SCOPED_FREE char *folder = mem_printf("%s/" EXPORT_WORKSPACES, plan->root);
    SCOPED(strings) files = {0};
    json_auto_t *purges = NULL;
    struct error err = {0};

    if (access(folder, F_OK) == 0 && disk_list(folder, &files, &err) != ST_OK) {
        note_problem(outcome, &err);
    }
    for (size_t i = 0; i < files.count; i++) {
        SCOPED_FREE char *path = mem_printf("%s/%s", folder, files.items[i]);
        struct name name;

        if (name_from_flat(span_of(files.items[i]), &name) &&
            !strings_contain(written, name.text) && name_prefix_covers(plan->prefix, name.text) &&
            remove_purged_variables(plan, path, &purges, &outcome->notes, &err) != ST_OK) {
            note_problem(outcome, &err);
        }
    }
}

void export_workspaces(const struct export_plan *plan, struct export_outcome *outcome)
{
    json_auto_t *rows = NULL;
    SCOPED(strings) written = {0};
    struct error err = {0};

    if (plan->reader.workspaces(plan->reader.self, plan->prefix, &rows, &err) != ST_OK) {
        note_problem(outcome, &err);
        return;
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        if (write_one(plan->root, row, &outcome->notes, &err) == ST_OK) {
            strings_add(&written, span_of(doc_text(row, "name", "")));
        } else {
            note_problem(outcome, &err);
        }
    }
    follow_workspace_purges(plan, &written, outcome);
}
