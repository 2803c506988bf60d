#include "backend/tfstate/item.h"

#include <string.h>

#include "backend/tfstate/fields.h"
#include "base/text.h"

enum {
    /* A shorter marked value turns up inside ids by chance. */
    CONTAINED_MIN_BYTES = 4
};

void item_set_text(char **text, struct span value)
{
    SCOPED(buf) valid = {0};

    text_add_valid(&valid, value);
    free(*text);
    *text = span_dup(buf_span(&valid));
}

void item_set_from_node(char **text, const struct tree_node *node)
{
    SCOPED(buf) value = {0};

    node_add_text(&value, node);
    item_set_text(text, buf_span(&value));
}

static struct sha256 fingerprint_of(struct buf *canonical, const struct tree_node *object)
{
    buf_truncate(canonical, 0);
    for (size_t i = 0; i < object->count; i++) {
        const struct tree_node *field = &object->children[i];
        size_t before = canonical->len;

        field_add_canonical(canonical, field);
        if (canonical->len > before) {
            buf_printf(canonical, " %zu:", field->key.len);
            buf_add(canonical, field->key);
        }
    }
    return sha256_of(buf_span(canonical));
}

/* Adds the strings below `node` that are marked. Where marks lead to no child, as into the wrapper
 * of a dynamic value, all count as marked. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_DEPTH_MAX. */
static void find_marked(const struct tree_node *node, const struct marks *marks,
                        struct strings *found)
{
    static const struct marks everything = {.whole = true};
    SCOPED(buf) text = {0};
    bool followed = false;

    if (node_is(node, SCAN_STRING)) {
        node_add_text(&text, node);
        strings_add(found, buf_span(&text));
    }
    for (size_t i = 0; node != NULL && i < node->count; i++) {
        SCOPED_FREE char *index = mem_printf("%zu", i);
        SCOPED(marks) inner =
            marks_step(marks, node->type == SCAN_OBJECT ? node->children[i].key : span_of(index));

        if (marks_any(&inner)) {
            find_marked(&node->children[i], &inner, found);
            followed = true;
        }
    }
    if (!followed && marks->depth > 0 && !marks->whole) {
        find_marked(node, &everything, found);
    }
}

/* Providers build ids and ARNs from other attributes, and do not mark the result. */
static bool repeats_any(const char *text, const struct strings *marked)
{
    for (size_t i = 0; i < marked->count; i++) {
        const char *secret = marked->items[i];

        if (strlen(secret) < CONTAINED_MIN_BYTES ? text_equals(text, secret)
                                                 : strstr(text, secret) != NULL) {
            return true;
        }
    }
    return false;
}

static void set_unless_marked(char **text, const struct tree_node *attributes,
                              const struct marks *marks, const struct strings *marked,
                              struct span name)
{
    SCOPED(marks) inner = marks_step(marks, name);

    item_set_from_node(text, marks_any(&inner) ? NULL : node_member(attributes, name));
    if (repeats_any(*text, marked)) {
        (*text)[0] = '\0';
    }
}

void item_describe(struct item *item, const struct tree_node *object, struct buf *scratch)
{
    const struct tree_node *attributes = instance_attributes(object);
    SCOPED(marks) marks = {0};
    SCOPED(strings) marked = {0};

    item->fingerprint = fingerprint_of(scratch, object);
    marks_add(&marks, object);
    if (marks_any(&marks)) {
        find_marked(attributes, &marks, &marked);
    }
    set_unless_marked(&item->id, attributes, &marks, &marked, SPAN("id"));
    set_unless_marked(&item->arn, attributes, &marks, &marked, SPAN("arn"));
    set_unless_marked(&item->name, attributes, &marks, &marked, SPAN("name"));
}
