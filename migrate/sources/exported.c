#include "migrate/sources/exported.h"

#include <string.h>
#include <unistd.h>

#include "backend/workspaces/workspaces.h"
#include "base/text.h"
#include "migrate/disk.h"
#include "migrate/export_folder.h"
#include "migrate/sources/record.h"
#include "migrate/workspace_settings.h"

static bool exported_claims(const char *text)
{
    return disk_has_file(text, EXPORT_MANIFEST);
}

static enum status exported_open(const char *text, const struct source_options *options,
                                 void **self, struct error *err)
{
    char *root = NULL;
    enum status status = disk_resolve_folder(text, &root, err);

    (void)options;
    *self = root;
    return status;
}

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
            .handle = mem_strdup(name->text),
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
    /* In any other export, a state may be missing, and its workspace must not arrive empty. */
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

static enum status exported_begin(void *root, struct source_visit *visit, struct error *err)
{
    json_t *records = NULL;
    struct name name;
    enum status status = name_parse(visit->state->handle, &name, err);

    (void)root;
    if (status == ST_OK) {
        status = export_read_records(visit->state->origin, &name, &records, err);
    }
    visit->own = records;
    return visit->state->has_settings && is_stateless(visit->state->origin, status) ? ST_OK
                                                                                    : status;
}

static enum status exported_versions(void *root, struct source_visit *visit,
                                     struct source_versions *versions, struct error *err)
{
    const json_t *rows = json_object_get(visit->own, "versions");

    (void)root;
    (void)err;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        if (json_object_get(row, "purged") == NULL || i + 1 == json_array_size(rows)) {
            record_add_version(versions, export_row_number(row), row);
        }
    }
    return ST_OK;
}

static const json_t *find_row(const json_t *rows, int64_t number)
{
    /* Numbers rise from 1, so a row is never further on than its number. */
    size_t at = (uint64_t)number < json_array_size(rows) ? (size_t)number : json_array_size(rows);

    while (at > 1 && export_row_number(json_array_get(rows, at - 1)) != number) {
        at--;
    }
    return json_array_get(rows, at - 1);
}

static enum status exported_read(void *root, struct source_visit *visit,
                                 const struct source_version *version, source_sink *sink,
                                 void *sink_self, struct error *err)
{
    const char *folder = visit->state->origin;
    const json_t *row = find_row(json_object_get(visit->own, "versions"), record_number(version));
    const char *expected = doc_text(row, "sha256", NULL);
    SCOPED_FREE char *numbered = export_row_path(folder, "versions", record_number(version));
    SCOPED_FREE char *current = mem_printf("%s/" EXPORT_CURRENT, folder);
    const char *paths[] = {numbered, current};

    (void)root;
    if (expected == NULL) {
        return error_set(err, ST_ABSENT, "it was not exported: %s", doc_text(row, "missing", ""));
    }
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        SCOPED(buf) bytes = {0};
        struct sha256_hex digest;
        enum status status = disk_read(paths[i], &bytes, &digest, err);

        if (status == ST_OK && text_equals(digest.text, expected)) {
            return sink(sink_self, buf_span(&bytes), err);
        }
        if (status != ST_OK && status != ST_ABSENT) {
            return status;
        }
    }
    return error_set(err, ST_DAMAGED,
                     "its file in %s is gone, or was changed after the export. To bring a changed "
                     "file, use: tfledger import NAME FILE",
                     folder);
}

static enum status exported_end(void *root, struct source_visit *visit, struct error *err)
{
    (void)root;
    (void)err;
    json_decref(visit->own);
    return ST_OK;
}

static enum status exported_settings(void *root, const struct source_state *state,
                                     json_t **settings, struct strings *notes, struct error *err)
{
    SCOPED_FREE char *path =
        mem_printf("%s/" EXPORT_WORKSPACES "%s", (char *)root, strrchr(state->origin, '/'));
    SCOPED(buf) text = {0};
    struct sha256_hex digest;
    enum status status = disk_read(path, &text, &digest, err);
    size_t mark_len = span_starts_with(buf_span(&text), "\xef\xbb\xbf") ? 3 : 0;
    json_auto_t *view = doc_parse(span_slice(buf_span(&text), mark_len, SIZE_MAX));

    (void)notes;
    if (status != ST_OK) {
        return status;
    }
    if (!text_equals(doc_text(view, "name", NULL), state->handle)) {
        return error_set(err, ST_FAILED,
                         "%s does not hold the settings of %s as JSON in UTF-8. Export again, or "
                         "remove the file to go without them",
                         path, state->handle);
    }
    *settings = workspace_settings_of_view(view);
    return ST_OK;
}

const struct source_driver source_exported = {
    .claims = exported_claims,
    .open = exported_open,
    .close = free,
    .states = exported_states,
    .begin = exported_begin,
    .versions = exported_versions,
    .read = exported_read,
    .end = exported_end,
    .settings = exported_settings,
};
