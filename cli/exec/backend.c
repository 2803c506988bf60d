#include "cli/exec/backend.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/exec/hcl.h"

enum {
    WORKSPACE_FILE_MAX_BYTES = 4096
};

const char *variable_value(const char *name)
{
    const char *value = getenv(name);

    return span_of(value).len > 0 ? value : NULL;
}

const char *backend_setting(const json_t *config, const char *key, const char *variable)
{
    const char *value = doc_text(config, key, "");

    if (value[0] != '\0') {
        return value;
    }
    return variable != NULL ? variable_value(variable) : NULL;
}

void backend_release(struct backend *backend)
{
    free(backend->type);
    json_decref(backend->config);
    free(backend->workspace);
    json_decref(backend->migrated_from);
}

static void set_backend(struct backend *backend, const char *type, const json_t *config)
{
    free(backend->type);
    json_decref(backend->config);
    backend->type = mem_strdup(type);
    backend->config = json_is_object(config) ? json_deep_copy(config) : json_object();
}

static bool name_matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_PERIOD) == 0;
}

/* OpenTofu also reads NAME.tofu, and then passes over NAME.tf. */
static bool is_configuration(const struct command_line *line, const struct strings *names,
                             const char *name)
{
    if (!name_matches(name, "*.tf?(.json)")) {
        return line->is_tofu && name_matches(name, "*.tofu?(.json)");
    }
    const char *json = name_matches(name, "*.json") ? ".json" : "";
    int stem_len = (int)(strlen(name) - strlen(".tf") - strlen(json));
    SCOPED_FREE char *twin = mem_printf("%.*s.tofu%s", stem_len, name, json);

    return !line->is_tofu || !strings_contain(names, twin);
}

static void read_configuration_file(struct backend *backend, const char *path)
{
    json_auto_t *file = hcl_read_file(path);
    json_t *settings = hcl_block(file, "terraform");
    json_t *by_type = hcl_block(settings, "backend");
    const char *type = NULL;
    json_t *ignored = NULL;

    json_object_foreach (by_type, type, ignored) {
        if (hcl_block(by_type, type) != NULL) {
            set_backend(backend, type, hcl_block(by_type, type));
        }
    }
    if (hcl_block(settings, "cloud") != NULL) {
        set_backend(backend, "cloud", hcl_block(settings, "cloud"));
    }
}

/* Override files come last, and a backend in one replaces the whole block. */
static void read_configuration(struct backend *backend, const struct command_line *line)
{
    SCOPED(descriptor) folder = {open(line->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    SCOPED(strings) names = {0};
    struct error ignored; /* The client reports a folder that cannot be read. */

    if (folder.fd >= 0) {
        folder_list(folder.fd, line->folder, &names, &ignored);
    }
    for (int overrides = 0; overrides <= 1; overrides++) {
        for (size_t i = 0; i < names.count; i++) {
            const char *name = names.items[i];
            SCOPED_FREE char *path = command_line_path(line, name);

            if (is_configuration(line, &names, name) &&
                name_matches(name, "?(*_)override.@(tf|tofu)?(.json)") == overrides) {
                read_configuration_file(backend, path);
            }
        }
    }
}

/* Each is KEY=VALUE, or a file of settings. */
static void apply_overrides(struct backend *backend, const struct command_line *line,
                            const struct strings *overrides)
{
    for (size_t i = 0; i < overrides->count; i++) {
        struct span value = span_of(overrides->items[i]);
        struct span front = {0};

        if (span_cut(&value, '=', &front)) {
            SCOPED_FREE char *key = span_dup(span_trim(front));

            doc_set_text(backend->config, key, value.data);
        } else {
            SCOPED_FREE char *path = command_line_path(line, overrides->items[i]);
            json_auto_t *file = hcl_read_file(path);

            json_object_update(backend->config, file);
        }
    }
}

static char *data_path(const struct command_line *line, const char *name)
{
    const char *data_dir = variable_value("TF_DATA_DIR");
    SCOPED_FREE char *path = mem_printf("%s/%s", data_dir != NULL ? data_dir : ".terraform", name);

    return command_line_path(line, path);
}

static char *selected_workspace(const struct command_line *line)
{
    SCOPED_FREE char *path = data_path(line, "environment");
    SCOPED(buf) text = {0};
    struct error ignored;

    if (variable_value("TF_WORKSPACE") != NULL) {
        return mem_strdup(variable_value("TF_WORKSPACE"));
    }
    file_read(path, WORKSPACE_FILE_MAX_BYTES, &text, &ignored);

    struct span name = span_trim(buf_span(&text));
    return name.len == 0 || span_equals(name, SPAN("default")) ? NULL : span_dup(name);
}

/* Without -backend-config, `init` keeps what an earlier one was given that way. */
static void find_for_init(struct backend *backend, const struct command_line *line,
                          const char *saved_type, json_t *saved_config)
{
    SCOPED(strings) overrides = {0};

    read_configuration(backend, line);
    command_line_values(line, "backend-config", &overrides);
    apply_overrides(backend, line, &overrides);
    if (command_line_has(line, "reconfigure")) {
        return;
    }
    if (command_line_migrates(line)) {
        backend->migrated_from = text_equals(saved_type, "http") ? json_incref(saved_config) : NULL;
    } else if (overrides.count == 0 && text_equals(saved_type, "http") &&
               text_equals(backend->type, "http")) {
        json_object_update_missing(backend->config, saved_config);
    }
}

void backend_find(struct backend *backend, const struct command_line *line,
                  const struct saved_plan *plan)
{
    SCOPED_FREE char *path = data_path(line, "terraform.tfstate");
    json_auto_t *initialized = hcl_read_file(path);
    json_t *saved = json_object_get(initialized, "backend");
    const char *saved_type = backend_setting(saved, "type", NULL);
    json_t *saved_config = json_object_get(saved, "config");

    if (plan->backend_type != NULL) {
        set_backend(backend, plan->backend_type, plan->backend_config);
        backend->workspace = mem_strdup(plan->workspace);
        return;
    }
    set_backend(backend, "local", NULL);
    backend->workspace = selected_workspace(line);
    if (text_equals(line->command, "init")) {
        find_for_init(backend, line, saved_type, saved_config);
    } else if (saved_type != NULL) {
        set_backend(backend, saved_type, saved_config);
    } else {
        read_configuration(backend, line);
    }
}
