#include "cli/output/differences.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/output/output.h"

static const struct {
    const char *action;
    char sign;
} signs[] = {{"added", '+'}, {"changed", '~'}, {"removed", '-'}, {"moved", '>'}};

static char sign_of(const json_t *row)
{
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (text_equals(doc_text(row, "action", NULL), signs[i].action)) {
            return signs[i].sign;
        }
    }
    return '?';
}

static void add_paths(struct buf *out, const json_t *rows, const char *open, const char *close)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *before = doc_text(row, "before", NULL);
        const char *after = doc_text(row, "after", NULL);
        SCOPED(buf) value = {0};

        if (before != NULL && after != NULL) {
            buf_printf(&value, ": %s -> %s", before, after);
        } else if (before != NULL || after != NULL) {
            buf_printf(&value, ": %s", before != NULL ? before : after);
        } else if (doc_flag(row, "sensitive")) {
            buf_add_text(&value, ": (sensitive)");
        }
        output_add_line(out, "      %c %s%s%s%s", sign_of(row), open, doc_text(row, "path", ""),
                        close, buf_text(&value));
    }
}

static void add_change(struct buf *out, const json_t *change)
{
    const char *from = doc_text(change, "moved_from", NULL);

    output_add_line(out, "  %c %s%s%s%s", sign_of(change), from != NULL ? from : "",
                    from != NULL ? " moved to " : "", doc_text(change, "address", ""),
                    doc_flag(change, "tainted") ? " (tainted)" : "");
    add_paths(out, json_object_get(change, "attributes"), "", "");
    add_paths(out, json_object_get(change, "metadata"), "(", ")");
    if (doc_flag(change, "truncated")) {
        output_add_line(out, "      and more paths");
    }
}

static void add_counts(struct buf *out, const json_t *counts, const char *label)
{
    SCOPED(buf) line = {0};

    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        int64_t count = doc_number(counts, signs[i].action, 0);

        if (count > 0) {
            buf_printf(&line, "%s%" PRId64 " %s", line.len > 0 ? ", " : "", count, signs[i].action);
        }
    }
    if (line.len > 0) {
        output_add_line(out, "%s: %s.", label, line.data);
    }
}

void differences_add(struct buf *out, const json_t *diff)
{
    const json_t *changes = json_object_get(diff, "changes");
    const json_t *counts = json_object_get(diff, "counts");

    if (json_array_size(changes) == 0) {
        output_add_line(out, "No resource or output differs.");
        return;
    }
    buf_add_char(out, '\n');
    for (size_t i = 0; i < json_array_size(changes); i++) {
        add_change(out, json_array_get(changes, i));
    }
    if (doc_flag(diff, "truncated")) {
        output_add_line(out, "  and more");
    }
    buf_add_char(out, '\n');
    add_counts(out, json_object_get(counts, "resource"), "Resources");
    add_counts(out, json_object_get(counts, "data"), "Data sources");
    add_counts(out, json_object_get(counts, "output"), "Outputs");
}

void differences_warn_of_untracked(struct buf *out, const json_t *diff)
{
    const json_t *untracked = json_object_get(diff, "untracked");
    size_t count = json_array_size(untracked);

    if (count > 0) {
        output_add_line(out,
                        "Warning: %zu object%s of the current version would no longer be tracked. "
                        "No state will manage those that still exist:",
                        count, count == 1 ? "" : "s");
    }
    for (size_t i = 0; i < count; i++) {
        const json_t *object = json_array_get(untracked, i);

        output_add_line(out, "    %s%s", doc_text(object, "address", ""),
                        doc_flag(object, "replaced") ? " (the address gets another object)" : "");
    }
}

void differences_add_warnings(struct buf *out, const json_t *preview)
{
    const json_t *warnings = json_object_get(preview, "warnings");

    differences_warn_of_untracked(out, preview);
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        output_add_line(out, "Warning: %s.", json_string_value(json_array_get(warnings, i)));
    }
}
