#include "cli/output/import_settings.h"

#include <string.h>

#include "base/text.h"
#include "cli/output/describe.h"
#include "cli/output/output.h"
#include "cli/output/workspace.h"

json_t *import_settings_describe(const struct migration_item *item)
{
    const json_t *variables = json_object_get(item->settings, "variables");

    if (item->settings == NULL) {
        return NULL;
    }
    json_t *report = json_deep_copy(item->settings);
    json_t *plain = json_array();
    json_t *missing = json_array();
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const json_t *variable = json_array_get(variables, i);

        json_array_append_new(doc_text(variable, "value", NULL) != NULL ? plain : missing,
                              json_sprintf("%s.%s", doc_text(variable, "category", "terraform"),
                                           doc_text(variable, "key", "")));
    }
    json_object_set_new(report, "variables", plain);
    json_object_set_new(report, "missing", missing);
    json_object_update(report, item->taken);
    return report;
}

static void add_offer(struct buf *out, const char *name, const json_t *report)
{
    static const struct phrase parts[] = {
        {"tags ", cell_tags, NULL},
        {"project ", cell_text, "project"},
        {"directory ", cell_text, "working_directory"},
        {"mode ", cell_text, "mode"},
        {"client ", cell_client, NULL},
        {"also reads ", cell_words, "reads"},
        {"variables ", cell_words, "variables"},
        {0},
    };
    SCOPED(buf) line = {0};

    describe_phrases(&line, report, parts, "; ");
    if (line.len > 0) {
        output_add_line(out, "Settings of %s at the source: %s", name, line.data);
    }
}

static void add_names(struct buf *out, const char *name, const json_t *report, const char *key,
                      const char *meaning)
{
    SCOPED(buf) names = {0};

    cell_words(&names, report, key);
    if (names.len > 0) {
        output_add_line(out, "Settings of %s %s: %s", name, meaning, names.data);
    }
}

static void add_missing(struct buf *out, const struct name *name, const json_t *missing)
{
    if (json_array_size(missing) > 0) {
        output_add_line(out,
                        "Sensitive values of %s do not come along. Set each by hand:", name->text);
    }
    for (size_t i = 0; i < json_array_size(missing); i++) {
        const char *text = json_string_value(json_array_get(missing, i));
        const char *dot = text == NULL ? NULL : strchr(text, '.');
        SCOPED_FREE char *operand = mem_printf("%s@-", dot == NULL ? "" : dot + 1);
        SCOPED(buf) word = {0};

        text_add_shell_word(&word, operand);
        output_add_line(out, "  tfledger workspace set --sensitive --%s %s %s",
                        span_starts_with(span_of(text), "env.") ? "env" : "var", word.data,
                        name_as_word(name).text);
    }
}

void import_settings_add(struct buf *out, const struct migration_item *item)
{
    json_auto_t *report = import_settings_describe(item);
    const json_t *refused = json_object_get(report, "refused");
    const char *name = item->name.text;

    if (item->taken == NULL) {
        add_offer(out, name, report);
    } else if (doc_flag(report, "created")) {
        output_add_line(out, "Made the workspace %s, which has no state yet.", name);
    }
    add_names(out, name, report, "changed", "brought");
    add_names(out, name, report, "kept", "that were changed here, and stay");
    for (size_t i = 0; i < json_array_size(refused); i++) {
        output_add_line(out, "Refused a setting of %s: %s", name,
                        json_string_value(json_array_get(refused, i)));
    }
    add_missing(out, &item->name, json_object_get(report, "missing"));
    for (size_t i = 0; i < item->notes.count; i++) {
        output_add_line(out, "Note on %s: %s", name, item->notes.items[i]);
    }
}
