#include "migrate/workspace_settings.h"

#include "backend/workspaces/edit.h"
#include "backend/workspaces/workspaces.h"
#include "base/text.h"

json_t *workspace_settings_of_view(const json_t *view)
{
    json_t *settings = edit_fill_defaults(view);
    const json_t *variables = json_object_get(settings, "variables");

    /* `mode` is what the old server made of it, which is local wherever runs were off. */
    doc_set_text(settings, "mode", doc_text(view, "own_mode", NULL));
    for (size_t i = 0; i < json_array_size(variables); i++) {
        if (doc_flag(json_array_get(variables, i), "sensitive")) {
            json_object_del(json_array_get(variables, i), "value");
        }
    }
    return settings;
}

enum status workspace_settings_read(const struct migration *migration, struct migration_item *item,
                                    struct error *err)
{
    const struct source *source = migration->source;

    if (!item->state->has_settings) {
        return ST_OK;
    }
    if (!workspace_name_fits(item->name.text)) {
        strings_add(&item->notes,
                    SPAN("its tags, settings and variables are left out, and `cloud {}` cannot "
                         "reach it, since the name is not ORGANIZATION/WORKSPACE"));
        return ST_OK;
    }
    enum status status =
        source->driver->settings(source->self, item->state, &item->settings, &item->notes, err);
    if (status != ST_OK) {
        return error_wrap(err, status, "read the settings");
    }
    /* Under new names, the old patterns could open other states to its runs. */
    if (migration->renames && json_array_size(json_object_get(item->settings, "reads")) > 0) {
        json_object_del(item->settings, "reads");
        strings_add(&item->notes, SPAN("the list of states that its runs may read is left out, "
                                       "since it has the old names. Set it with --reads"));
    }
    return ST_OK;
}

enum status workspace_settings_bring(const struct migration *migration, struct migration_item *item,
                                     struct error *err)
{
    const struct target *target = migration->target;

    /* They would make the workspace again, empty. */
    if (item->state->has_settings && text_equals(doc_text(item->head, "kind", NULL), "delete")) {
        strings_add(&item->notes, SPAN("its settings are left out, since its state is deleted"));
        return ST_OK;
    }
    enum status status = workspace_settings_read(migration, item, err);
    if (status == ST_OK && item->settings != NULL) {
        status = target->take_settings(target->self, &item->name, item->state->origin,
                                       item->settings, &item->taken, err);
    }
    return status == ST_OK ? ST_OK
                           : error_wrap(err, status, "%sits settings did not arrive",
                                        item->head != NULL ? "the state is here, but " : "");
}
