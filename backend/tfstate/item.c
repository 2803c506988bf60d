#include "backend/tfstate/item.h"

#include "backend/tfstate/fields.h"
#include "backend/tfstate/identity.h"
#include "backend/tfstate/secret.h"
#include "base/text.h"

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

static void set_unless_marked(char **text, const struct tree_node *attributes, struct marks marks,
                              const struct strings *marked, struct span name)
{
    item_set_from_node(text,
                       marks_any(marks_member(marks, name)) ? NULL : node_member(attributes, name));
    if (secret_is_in_identifier(*text, marked)) {
        (*text)[0] = '\0';
    }
}

void item_describe(struct item *item, const struct tree_node *object, struct buf *scratch)
{
    const struct tree_node *attributes = instance_attributes(object);
    json_auto_t *tree = mark_tree_new();
    SCOPED(strings) marked = {0};

    item->fingerprint = fingerprint_of(scratch, object);
    mark_tree_add_item(tree, object);

    struct marks marks = marks_top(tree);
    marks_collect(marks, attributes, false, &marked);
    set_unless_marked(&item->id, attributes, marks, &marked, SPAN("id"));
    set_unless_marked(&item->arn, attributes, marks, &marked, SPAN("arn"));
    set_unless_marked(&item->name, attributes, marks, &marked, SPAN("name"));
    identity_describe(item, attributes);
}

void item_add_marked(const struct tree_node *object, struct strings *excerpts)
{
    SCOPED(strings) marked = {0};

    marks_collect_item(object, &marked);
    for (size_t i = 0; i < marked.count; i++) {
        struct span excerpt = secret_excerpt(span_of(marked.items[i]));

        if (excerpt.len > 0) {
            strings_add(excerpts, excerpt);
        }
    }
}
