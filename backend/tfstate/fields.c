#include "backend/tfstate/fields.h"

static bool is_among(struct span text, const char *const *words)
{
    while (*words != NULL && !span_equals(text, span_of(*words))) {
        words++;
    }
    return *words != NULL;
}

static bool is_blank(const struct tree_node *node)
{
    static const char *const blanks[] = {"null", "false", "0", "\"\"", NULL};
    bool nests = node->type == SCAN_ARRAY || node->type == SCAN_OBJECT;

    return nests ? node->count == 0 : is_among(node->raw, blanks);
}

static void add_set(struct buf *out, const struct tree_node *array)
{
    SCOPED(strings) elements = {0};
    SCOPED(buf) element = {0};

    for (size_t i = 0; i < array->count; i++) {
        buf_truncate(&element, 0);
        node_add_canonical(&element, &array->children[i]);
        strings_add(&elements, buf_span(&element));
    }
    strings_sort(&elements);
    for (size_t i = 0; i < elements.count; i++) {
        buf_add_char(out, i == 0 ? '[' : ',');
        buf_add_text(out, elements.items[i]);
    }
    buf_add_char(out, ']');
}

void field_add_canonical(struct buf *out, const struct tree_node *field)
{
    static const char *const naming[] = {"index_key", "deposed", NULL};
    static const char *const sets[] = {"dependencies", "depends_on", "sensitive_attributes", NULL};

    if (is_among(field->key, naming) ||
        (is_blank(field) && !span_equals(field->key, SPAN("value")))) {
        return;
    }
    if (field->type == SCAN_ARRAY && is_among(field->key, sets)) {
        add_set(out, field);
    } else {
        node_add_canonical(out, field);
    }
}

const struct tree_node *instance_attributes(const struct tree_node *instance)
{
    const struct tree_node *nested = node_member(instance, SPAN("attributes"));
    const struct tree_node *flat = node_member(instance, SPAN("attributes_flat"));

    return node_is(nested, SCAN_OBJECT) ? nested : node_is(flat, SCAN_OBJECT) ? flat : NULL;
}

void marks_release(struct marks *marks)
{
    free(marks->paths);
    *marks = (struct marks){0};
}

/* An attribute's name stands in "value"; an index stands in a "value" within that. */
static const struct tree_node *step_of(const struct tree_node *path, size_t depth)
{
    const struct tree_node *step = node_member(node_element(path, depth), SPAN("value"));

    step = node_is(step, SCAN_OBJECT) ? node_member(step, SPAN("value")) : step;
    return node_is(step, SCAN_STRING) || node_is(step, SCAN_NUMBER) ? step : NULL;
}

static void add_path(struct marks *marks, const struct tree_node *path)
{
    if (step_of(path, marks->depth) == NULL) {
        marks->whole = true;
        return;
    }
    marks->paths = mem_grow(marks->paths, marks->count, sizeof(struct tree_node *));
    marks->paths[marks->count++] = path;
}

void marks_add(struct marks *marks, const struct tree_node *instance)
{
    const struct tree_node *paths = node_member(instance, SPAN("sensitive_attributes"));

    if (!node_is(paths, SCAN_ARRAY)) {
        marks->whole |= paths != NULL && !is_blank(paths);
        return;
    }
    for (size_t i = 0; i < paths->count; i++) {
        add_path(marks, &paths->children[i]);
    }
}

struct marks marks_step(const struct marks *marks, struct span step)
{
    struct marks inner = {.depth = marks->depth + 1, .whole = marks->whole};
    SCOPED(buf) name = {0};

    for (size_t i = 0; i < marks->count && !inner.whole; i++) {
        buf_truncate(&name, 0);
        node_add_text(&name, step_of(marks->paths[i], marks->depth));
        if (buf_equals(&name, step)) {
            add_path(&inner, marks->paths[i]);
        }
    }
    return inner;
}

bool marks_any(const struct marks *marks)
{
    return marks->whole || marks->count > 0;
}
