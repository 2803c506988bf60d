/* Which places of an instance or an output are secret by their marks or their names.
 *
 * A mark tree is a JSON object whose member TOP stands for the value. A place is `true` if it is
 * marked, or else an object of the keys and indexes under which something is. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "backend/tfstate/fields.h"
#include "backend/tfstate/secret.h"

#define TOP "top"

enum {
    /* A shorter marked value turns up inside ids by chance. */
    IN_IDENTIFIER_MIN_BYTES = 4,
    IDENTIFIER_MAX_BYTES = 2048,
    NAME_END_BYTES = 32,
};

/* How the names end, in lower case and without separators. */
static const char *const secret_names[] = {
    "password",           "passwords",        "passwd",
    "passphrase",         "secret",           "secretkey",
    "secretstring",       "secretbinary",     "token",
    "privatekey",         "privatekeypem",    "privatekeyopenssh",
    "privatekeypempkcs8", "accesskey",        "apikey",
    "clientkey",          "masterkey",        "sharedkey",
    "credentials",        "connectionstring", "kubeconfig",
    "kubeconfigraw",
};

bool secret_is_name(struct span name)
{
    char end[NAME_END_BYTES];
    size_t len = 0;

    for (size_t i = name.len; i > 0 && len < sizeof(end); i--) {
        if (isalnum((unsigned char)name.data[i - 1])) {
            end[sizeof(end) - ++len] = (char)tolower((unsigned char)name.data[i - 1]);
        }
    }
    for (size_t i = 0; i < COUNT_OF(secret_names); i++) {
        size_t wanted = strlen(secret_names[i]);

        if (wanted <= len && memcmp(end + sizeof(end) - wanted, secret_names[i], wanted) == 0) {
            return true;
        }
    }
    return false;
}

json_t *mark_tree_new(void)
{
    return json_object();
}

/* These two do nothing below what is marked whole, since jansson refuses a parent that is no
 * object. */
static json_t *open_place(json_t *parent, struct span key)
{
    if (json_object_getn(parent, key.data, key.len) == NULL) {
        json_object_setn_new_nocheck(parent, key.data, key.len, json_object());
    }
    return json_object_getn(parent, key.data, key.len);
}

static void mark_place(json_t *parent, struct span key)
{
    json_object_setn_new_nocheck(parent, key.data, key.len, json_true());
}

/* An attribute's name stands in "value"; an index stands in a "value" within that. */
static void add_path(json_t *parent, const struct tree_node *path)
{
    SCOPED(buf) key = {0};

    buf_add_text(&key, TOP);
    for (size_t depth = 0; depth < TREE_DEPTH_MAX; depth++) {
        const struct tree_node *step = node_member(node_element(path, depth), SPAN("value"));

        step = node_is(step, SCAN_OBJECT) ? node_member(step, SPAN("value")) : step;
        if (!node_is(step, SCAN_STRING) && !node_is(step, SCAN_NUMBER)) {
            break;
        }
        parent = open_place(parent, buf_span(&key));
        buf_truncate(&key, 0);
        node_add_text(&key, step);
    }
    mark_place(parent, buf_span(&key));
}

void mark_tree_add_item(json_t *tree, const struct tree_node *item)
{
    const struct tree_node *paths = node_member(item, SPAN("sensitive_attributes"));
    bool is_list = node_is(paths, SCAN_ARRAY);

    if (!node_is_blank(node_member(item, SPAN("sensitive"))) ||
        (!is_list && !node_is_blank(paths))) {
        mark_place(tree, SPAN(TOP));
    }
    for (size_t i = 0; is_list && i < paths->count; i++) {
        add_path(tree, &paths->children[i]);
    }
}

struct index_text {
    char text[24];
};

static struct index_text index_text(size_t index)
{
    struct index_text digits;

    snprintf(digits.text, sizeof(digits.text), "%zu", index);
    return digits;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_DEPTH_MAX. */
static void add_plan_place(json_t *parent, struct span key, const struct tree_node *sensitive)
{
    if (sensitive->type == SCAN_TRUE || sensitive->too_deep) {
        mark_place(parent, key);
        return;
    }
    json_t *place = open_place(parent, key);

    for (size_t i = 0; i < sensitive->count; i++) {
        const struct tree_node *child = &sensitive->children[i];
        struct index_text index = index_text(i);

        add_plan_place(place, sensitive->type == SCAN_OBJECT ? child->key : span_of(index.text),
                       child);
    }
    /* A plan has empty lists and objects where nothing is marked. */
    if (json_is_object(place) && json_object_size(place) == 0) {
        json_object_deln(parent, key.data, key.len);
    }
}

void mark_tree_add_plan(json_t *tree, const struct tree_node *sensitive)
{
    if (sensitive != NULL) {
        add_plan_place(tree, SPAN(TOP), sensitive);
    }
}

struct marks marks_top(const json_t *tree)
{
    const json_t *top = json_object_get(tree, TOP);

    return (struct marks){top, top, .whole = json_is_true(top)};
}

static struct marks marks_at(struct marks marks, const json_t *here)
{
    marks.here = here;
    marks.whole |= json_is_true(here);
    return marks;
}

struct marks marks_member(struct marks marks, struct span key)
{
    const json_t *own = json_object_getn(marks.here, key.data, key.len);
    const json_t *input = json_object_get(marks.top, "input");

    /* The clients copy the input of a terraform_data to its output, but not always its marks. */
    if (marks.here == marks.top && input != NULL && span_equals(key, SPAN("output"))) {
        return marks_at(marks, own == NULL || json_equal(own, input) ? input : json_true());
    }
    /* Helm's `metadata` has such a copy of `values`, converted from YAML to JSON. */
    marks.by_name |= own == NULL && json_object_getn(marks.top, key.data, key.len) != NULL;
    marks.by_name |= secret_is_name(key);
    return marks_at(marks, own);
}

struct marks marks_element(struct marks marks, size_t index)
{
    return marks_at(
        marks, marks.here == NULL ? NULL : json_object_get(marks.here, index_text(index).text));
}

static struct marks marks_child(struct marks marks, const struct tree_node *parent, size_t index)
{
    return parent->type == SCAN_OBJECT ? marks_member(marks, parent->children[index].key)
                                       : marks_element(marks, index);
}

bool marks_any(struct marks marks)
{
    return marks.whole || marks.here != NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_DEPTH_MAX. */
void marks_collect(struct marks marks, const struct tree_node *value, bool by_name,
                   struct strings *found)
{
    SCOPED(buf) text = {0};

    if (value == NULL || (!by_name && !marks_any(marks))) {
        return;
    }
    if (marks_any(marks) || (marks.by_name && value->type == SCAN_STRING)) {
        node_add_text(&text, value);
    }
    if (text.len > 0) {
        strings_add(found, buf_span(&text));
    }
    /* A state wraps a value of a dynamic type as {"value", "type"}, which marks pass over. */
    bool may_wrap =
        marks.here != marks.top && value->count == 1U + (node_member(value, SPAN("type")) != NULL);
    for (size_t i = 0; i < value->count; i++) {
        struct marks inner = marks_child(marks, value, i);
        bool is_wrapped =
            may_wrap && !marks_any(inner) && span_equals(value->children[i].key, SPAN("value"));

        marks_collect(is_wrapped ? marks : inner, &value->children[i], by_name, found);
    }
}

void marks_collect_item(const struct tree_node *item, struct strings *found)
{
    const struct tree_node *attributes = instance_attributes(item);
    json_auto_t *tree = mark_tree_new();

    mark_tree_add_item(tree, item);
    marks_collect(marks_top(tree),
                  attributes != NULL ? attributes : node_member(item, SPAN("value")), false, found);
}

struct state_collector {
    struct span state;
    struct tree tree;
    struct strings *found;
};

static void collect_if_item(void *self, const struct scan_value *value)
{
    struct state_collector *collector = self;

    if ((value->depth == 2 && scan_text_names(&value->parent->key, "outputs")) ||
        (value->depth == 4 && scan_text_names(&value->parent->key, "instances"))) {
        struct span item =
            span_slice(collector->state, (size_t)value->start, (size_t)(value->end - value->start));

        marks_collect_item(tree_parse(&collector->tree, item), collector->found);
    }
}

void marks_collect_state(struct span state, struct strings *found)
{
    struct state_collector collector = {state, .found = found};
    struct scan_visitor visitor = {.leave = collect_if_item, .self = &collector, .depth = 4};
    struct scanner *scanner = scanner_new(visitor, SCAN_DEPTH_MAX, SCAN_VECTOR);

    scanner_add(scanner, state);
    scanner_free(scanner);
    tree_release(&collector.tree);
}

bool secret_is_in_identifier(const char *identifier, const struct strings *marked)
{
    /* The bound keeps the time linear. */
    bool is_too_long = strlen(identifier) > IDENTIFIER_MAX_BYTES;

    for (size_t i = 0; i < marked->count; i++) {
        const char *value = marked->items[i];
        size_t len = strnlen(value, SECRET_MIN_BYTES);

        if (len < IN_IDENTIFIER_MIN_BYTES
                ? strcmp(identifier, value) == 0
                : len < SECRET_MIN_BYTES && (is_too_long || strstr(identifier, value) != NULL)) {
            return true;
        }
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_DEPTH_MAX. */
bool secret_is_within(struct secrets *secrets, struct marks marks, const struct tree_node *value)
{
    SCOPED(buf) text = {0};

    if (value == NULL) {
        return false;
    }
    if (marks_any(marks) ||
        (value->too_deep && (marks.by_name || secrets_occur_in(secrets, value->raw)))) {
        return true;
    }
    for (size_t i = 0; i < value->count; i++) {
        if (secrets_occur_in(secrets, value->children[i].key) ||
            secret_is_within(secrets, marks_child(marks, value, i), &value->children[i])) {
            return true;
        }
    }
    node_add_text(&text, value);
    if (value->type == SCAN_STRING && text.len > 0 &&
        (marks.by_name || json_object_getn(secrets->short_values, text.data, text.len) != NULL)) {
        return true;
    }
    return secrets_occur_in(secrets, buf_span(&text));
}
