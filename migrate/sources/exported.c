#include <string.h>
#include <unistd.h>

#include "backend/workspaces/workspaces.h"
#include "base/text.h"
#include "base/text_file.h"
#include "migrate/disk.h"
#include "migrate/export_folder.h"
#include "migrate/sources/drivers.h"
#include "migrate/sources/record.h"
#include "migrate/version_row.h"

static bool has_settings(const char *root, const struct name *name)
{
    SCOPED_FREE char *folder = mem_printf("%s/" EXPORT_WORKSPACES, root);

    return disk_has_file(folder, name->flat);
}

/* A workspace that never had a state has no folder. */
static bool is_stateless(const char *folder, enum status read)
{
    return read == ST_ABSENT && access(folder, F_OK) != 0;
}

static void add_state(const char *root, const struct name *name, struct source_states *states)
{
    SCOPED_FREE char *folder = export_state_folder(root, name);
    json_auto_t *records = NULL;
    struct error err;
    enum status status = export_read_records(folder, name, &records, &err);
    bool failed = status != ST_OK && !is_stateless(folder, status);

    if (failed || has_settings(root, name) ||
        json_array_size(json_object_get(records, "versions")) > 0) {
        *source_states_add(states) = (struct source_state){
            .origin = mem_strdup(folder),
            .name = mem_strdup(name->text),
            .left = failed ? mem_strdup(err.message) : NULL,
            .has_settings = has_settings(root, name),
        };
    }
}

static enum status add_stateless(const char *root, const struct strings *with_states,
                                 struct source_states *states, struct error *err)
{
    SCOPED_FREE char *folder = mem_printf("%s/" EXPORT_WORKSPACES, root);
    SCOPED(strings) flat_names = {0};
    enum status status = access(folder, F_OK) == 0 ? disk_list(folder, &flat_names, err) : ST_OK;

    for (size_t i = 0; i < flat_names.count; i++) {
        struct name name;

        if (!strings_contain(with_states, flat_names.items[i]) &&
            name_from_flat(span_of(flat_names.items[i]), &name) && workspace_name_fits(name.text)) {
            add_state(root, &name, states);
        }
    }
    return status;
}

/* An unfinished export may be the only backup, so what it has is brought, and the rest reported. */
static enum status exported_states(void *root, struct source_states *states, struct error *err)
{
    SCOPED_FREE char *folder = mem_printf("%s/" EXPORT_STATES, (char *)root);
    SCOPED(strings) flat_names = {0};
    json_auto_t *manifest = NULL;
    enum status status = export_read_manifest(root, &manifest, err);

    if (status == ST_OK) {
        status = disk_list(folder, &flat_names, err);
    }
    for (size_t i = 0; i < flat_names.count; i++) {
        struct name name;

        if (!disk_has_file(folder, flat_names.items[i]) &&
            name_from_flat(span_of(flat_names.items[i]), &name)) {
            add_state(root, &name, states);
        }
    }
    /* If the export is incomplete, a state may be missing, and its workspace must not arrive empty.
     */
    if (status == ST_OK && export_is_whole(manifest)) {
        status = add_stateless(root, &flat_names, states, err);
    }
    if (status == ST_OK && !export_is_whole(manifest)) {
        *source_states_add(states) = (struct source_state){
            .origin = mem_printf("%s/" EXPORT_MANIFEST, (char *)root),
            .name = mem_strdup(EXPORT_MANIFEST),
            .left = mem_strdup("the export did not finish, or had problems, so states may be "
                               "missing or old. If you can, run `tfledger export` again"),
        };
    }
    return status;
}

static enum status exported_versions(void *root, const struct source_state *state,
                                     struct source_versions *versions, struct error *err)
{
    json_auto_t *records = NULL;
    struct name name;
    enum status status = name_parse(state->name, &name, err);

    (void)root;
    if (status == ST_OK) {
        status = export_read_records(state->origin, &name, &records, err);
    }
    const json_t *rows = json_object_get(records, "versions");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        struct version_row row = version_row_decode(json_array_get(rows, i));

        if (row.purged == NULL || i + 1 == json_array_size(rows)) {
            record_add_version(versions, export_row_number(row.json), row.json);
        }
    }
    return state->has_settings && is_stateless(state->origin, status) ? ST_OK : status;
}

static enum status exported_read(void *root, const struct source_state *state,
                                 const struct source_version *version, struct buf *bytes,
                                 struct error *err)
{
    SCOPED_FREE char *numbered = export_row_path(state->origin, "versions", version->number);
    SCOPED_FREE char *current = mem_printf("%s/" EXPORT_CURRENT, state->origin);
    const char *paths[] = {numbered, current};

    (void)root;
    if (version->tag == NULL) {
        return error_set(err, ST_ABSENT, "it was not exported: %s", version->handle);
    }
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        enum status status = disk_read(paths[i], bytes, err);

        if (status == ST_OK ? text_equals(digest_of_bytes(bytes).text, version->tag)
                            : status != ST_ABSENT) {
            return status;
        }
    }
    return error_set(err, ST_DAMAGED,
                     "its file in %s is gone, or was changed after the export. To bring a changed "
                     "file, use: tfledger import NAME FILE",
                     state->origin);
}

static enum status exported_settings(void *root, const struct source_state *state,
                                     json_t **settings, struct strings *notes, struct error *err)
{
    SCOPED_FREE char *path =
        mem_printf("%s/" EXPORT_WORKSPACES "%s", (char *)root, strrchr(state->origin, '/'));
    SCOPED(buf) text = {0};
    enum status status = disk_read(path, &text, err);

    (void)notes;
    if (status != ST_OK) {
        return status;
    }
    json_auto_t *view = text_decode(&text, err) == ST_OK ? doc_parse(buf_span(&text)) : NULL;
    if (!text_equals(doc_text(view, "name", NULL), state->name)) {
        return error_set(err, ST_FAILED,
                         "%s does not hold the settings of %s as JSON in UTF-8. Export again, or "
                         "remove the file to go without them",
                         path, state->name);
    }
    *settings = record_settings(view);
    return ST_OK;
}

const struct source_driver source_exported = {
    .open = disk_open_source,
    .close = free,
    .states = exported_states,
    .versions = exported_versions,
    .read = exported_read,
    .settings = exported_settings,
};
