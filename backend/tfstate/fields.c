#include "backend/tfstate/fields.h"

static bool is_among(struct span text, const char *const *words)
{
    while (*words != NULL && !span_equals(text, span_of(*words))) {
        words++;
    }
    return *words != NULL;
}

bool node_is_blank(const struct tree_node *node)
{
    static const char *const blanks[] = {"null", "false", "0", "\"\"", NULL};
    bool nests = node_is(node, SCAN_ARRAY) || node_is(node, SCAN_OBJECT);

    return node == NULL || (nests ? node->count == 0 : is_among(node->raw, blanks));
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
        (node_is_blank(field) && !span_equals(field->key, SPAN("value")))) {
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
