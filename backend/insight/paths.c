#include "backend/insight/paths.h"

#include <string.h>

#include "backend/tfstate/address.h"
#include "backend/tfstate/fields.h"
#include "base/text.h"

enum {
    PATH_SIZE = 1024
};

/* The same place on both sides. NULL where a side has nothing. */
struct pair {
    const struct tree_node *before;
    const struct tree_node *after;
};

struct walk {
    enum diff_show show;
    struct secrets *secrets;
    struct buf path;
    json_t *rows;
    bool truncated;
};

/* Goes through the members of two objects by key, or the elements of two arrays by index. */
struct zip {
    struct pair parents;
    size_t before;
    size_t after;
};

static size_t count_of(const struct tree_node *node)
{
    return node == NULL ? 0 : node->count;
}

static const struct tree_node *either(struct pair pair)
{
    return pair.after != NULL ? pair.after : pair.before;
}

static bool zip_next(struct zip *zip, struct pair *child)
{
    const struct tree_node *before = zip->parents.before;
    const struct tree_node *after = zip->parents.after;

    before = before != NULL && zip->before < before->count ? &before->children[zip->before] : NULL;
    after = after != NULL && zip->after < after->count ? &after->children[zip->after] : NULL;

    int order = before != NULL && after != NULL ? node_key_order(before->key, after->key) : 0;
    *child = (struct pair){order <= 0 ? before : NULL, order >= 0 ? after : NULL};
    zip->before += child->before != NULL;
    zip->after += child->after != NULL;
    return either(*child) != NULL;
}

static struct pair members(struct pair objects, struct span key)
{
    return (struct pair){node_member(objects.before, key), node_member(objects.after, key)};
}

static bool has_same_bytes(struct pair pair)
{
    return pair.before != NULL && pair.after != NULL &&
           span_equals(pair.before->raw, pair.after->raw);
}

static json_t *text_of(const struct buf *text)
{
    SCOPED(buf) valid = {0};

    text_add_valid(&valid, buf_span(text));
    return json_string(buf_text(&valid));
}

static bool may_show(enum diff_show show, bool is_secret)
{
    return show >= (is_secret ? DIFF_REVEAL : DIFF_VALUES);
}

/* Adds a row if the texts differ. An empty one is a value that is not there. */
static void report(struct walk *walk, const struct buf *before, const struct buf *after,
                   bool is_secret)
{
    char path[PATH_SIZE];

    if (buf_equals(before, buf_span(after))) {
        return;
    }
    if (json_array_size(walk->rows) == PATHS_MAX) {
        walk->truncated = true;
        return;
    }
    json_t *row = json_object();
    text_copy(path, sizeof(path), buf_text(&walk->path));
    doc_set_text(row, "path", path);
    doc_set_text(row, "action",
                 delta_action_name(before->len == 0  ? DELTA_ADDED
                                   : after->len == 0 ? DELTA_REMOVED
                                                     : DELTA_CHANGED));
    if (is_secret) {
        doc_set_flag(row, "sensitive", true);
    }
    if (may_show(walk->show, is_secret)) {
        if (before->len > 0) {
            json_object_set_new(row, "before", text_of(before));
        }
        if (after->len > 0) {
            json_object_set_new(row, "after", text_of(after));
        }
    }
    json_array_append_new(walk->rows, row);
}

static void compare_whole(struct walk *walk, struct pair pair,
                          void (*add)(struct buf *, const struct tree_node *), bool is_secret)
{
    SCOPED(buf) before = {0};
    SCOPED(buf) after = {0};

    if (pair.before != NULL) {
        add(&before, pair.before);
    }
    if (pair.after != NULL) {
        add(&after, pair.after);
    }
    report(walk, &before, &after, is_secret);
}

/* An attribute of a dynamic type is stored as {"value", "type"}, which its paths pass over. */
static const struct tree_node *unwrapped(const struct tree_node *node)
{
    static const char *const types[] = {"\"string\"",  "\"number\"", "\"bool\"",
                                        "\"dynamic\"", "\"list\"",   "\"set\"",
                                        "\"object\"",  "\"map\"",    "\"tuple\""};
    const struct tree_node *type = count_of(node) == 2 ? node_member(node, SPAN("type")) : NULL;
    const struct tree_node *value = node_member(node, SPAN("value"));

    type = node_is(type, SCAN_ARRAY) ? node_element(type, 0) : type;
    for (size_t i = 0; type != NULL && value != NULL && i < COUNT_OF(types); i++) {
        if (span_equals(type->raw, span_of(types[i]))) {
            return value;
        }
    }
    return node;
}

static bool is_nothing(const struct tree_node *node)
{
    return node == NULL || node->type == SCAN_NULL;
}

static bool holds_secret(const struct walk *walk, struct pair pair, struct marks marks)
{
    return secret_is_within(walk->secrets, marks, pair.before) ||
           secret_is_within(walk->secrets, marks, pair.after);
}

/* Whether the differences are told apart within. What came or went whole is one row, unless a part
 * of it is to be masked. */
static bool is_entered(const struct walk *walk, struct pair pair, struct marks marks)
{
    const struct tree_node *some = is_nothing(pair.after) ? pair.before : pair.after;

    if ((marks.whole && walk->show != DIFF_REVEAL) ||
        count_of(pair.before) + count_of(pair.after) == 0) {
        return false;
    }
    if (is_nothing(pair.before) || is_nothing(pair.after)) {
        return walk->show == DIFF_VALUES && holds_secret(walk, pair, marks);
    }
    return node_is(pair.before, some->type);
}

static void compare(struct walk *walk, struct pair pair, struct marks marks);

/* Adds a key to the path. True if it is secret. */
static bool add_key_to_path(struct walk *walk, struct span key)
{
    SCOPED(buf) shown = {0};
    bool is_secret = secrets_add_key(walk->secrets, key, &shown);

    key = walk->show == DIFF_REVEAL ? key : buf_span(&shown);
    if (address_is_name(key)) {
        buf_add_char(&walk->path, '.');
        buf_add(&walk->path, key);
    } else {
        address_add_key(&walk->path, key);
    }
    return is_secret;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_DEPTH_MAX. */
static void compare_children(struct walk *walk, struct pair pair, struct marks marks)
{
    bool by_index = node_is(pair.before, SCAN_ARRAY) || node_is(pair.after, SCAN_ARRAY);
    struct zip zip = {.parents = pair};
    size_t stem = walk->path.len;
    struct pair child;

    for (size_t i = 0; !walk->truncated && zip_next(&zip, &child); i++) {
        struct span step = either(child)->key;

        if (has_same_bytes(child)) {
            continue;
        }
        struct marks inner = by_index ? marks_element(marks, i) : marks_member(marks, step);
        if (by_index) {
            buf_printf(&walk->path, "[%zu]", i);
        } else {
            inner.whole |= add_key_to_path(walk, step);
        }
        compare(walk, child, inner);
        buf_truncate(&walk->path, stem);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_DEPTH_MAX. */
static void compare(struct walk *walk, struct pair pair, struct marks marks)
{
    struct pair inner = {unwrapped(pair.before), unwrapped(pair.after)};
    bool wrapped = inner.before != pair.before || inner.after != pair.after;
    size_t rows = json_array_size(walk->rows);

    /* What looks like a wrapper may be a block with those two attributes, and its value marked. */
    marks.whole |= wrapped && marks_any(marks_member(marks, SPAN("value")));
    if (is_entered(walk, inner, marks)) {
        compare_children(walk, inner, marks);
    } else {
        compare_whole(walk, inner, node_add_canonical, holds_secret(walk, inner, marks));
    }
    /* Then only the type can differ. */
    if (wrapped && json_array_size(walk->rows) == rows) {
        compare_whole(walk, pair, node_add_canonical, holds_secret(walk, pair, marks));
    }
}

static void start_path(struct walk *walk, struct span name)
{
    buf_truncate(&walk->path, 0);
    text_add_valid(&walk->path, name);
}

/* Starts the path, and gives the attribute's marks. Old formats flatten keys: "tags.Name". */
static struct marks start_attribute(struct walk *walk, struct marks all, struct span name)
{
    const char *dot = memchr(name.data, '.', name.len);
    size_t stem = dot == NULL ? name.len : (size_t)(dot - name.data);
    struct span keys = span_slice(name, stem + 1, SIZE_MAX);
    struct marks marks = marks_member(all, span_slice(name, 0, stem));

    marks.whole |= dot != NULL && marks_any(marks);
    marks.by_name |= secret_is_name(keys);
    if (secrets_occur_in(walk->secrets, keys)) {
        start_path(walk, span_slice(name, 0, stem));
        marks.whole |= add_key_to_path(walk, keys);
    } else {
        start_path(walk, name);
    }
    return marks;
}

static void compare_attributes(struct walk *walk, struct pair instances)
{
    struct zip zip = {
        .parents = {instance_attributes(instances.before), instance_attributes(instances.after)}};
    bool one_sided = instances.before == NULL || instances.after == NULL;
    json_auto_t *tree = mark_tree_new();
    struct pair child;

    mark_tree_add_item(tree, instances.before);
    mark_tree_add_item(tree, instances.after);
    while (!walk->truncated && zip_next(&zip, &child)) {
        if (!has_same_bytes(child) && !(one_sided && is_nothing(either(child)))) {
            compare(walk, child, start_attribute(walk, marks_top(tree), either(child)->key));
        }
    }
}

/* An output is marked whole or not at all, so these borrow nothing. */
static struct marks marks_of_output(struct pair outputs, const char *name)
{
    json_auto_t *tree = mark_tree_new();

    mark_tree_add_item(tree, outputs.before);
    mark_tree_add_item(tree, outputs.after);
    return (struct marks){.whole = marks_any(marks_top(tree)),
                          .by_name = secret_is_name(span_of(name))};
}

void paths_describe_output(const char *name, const struct tree_node *output, enum diff_show show,
                           struct secrets *secrets, json_t *view)
{
    const struct tree_node *value = node_member(output, SPAN("value"));
    struct marks marks = marks_of_output((struct pair){.after = output}, name);
    bool is_secret = marks.whole || secret_is_within(secrets, marks, value);
    SCOPED(buf) text = {0};

    doc_set_text(view, "name", name);
    doc_set_flag(view, "sensitive", is_secret);
    if (value != NULL && may_show(show, is_secret)) {
        node_add_canonical(&text, value);
        json_object_set_new(view, "value", text_of(&text));
    }
}

/* The keys of an output's maps are a part of its value, so without values it is not entered. */
static void compare_output(struct walk *walk, struct pair outputs, const char *name)
{
    struct pair values = members(outputs, SPAN("value"));
    struct marks marks = marks_of_output(outputs, name);

    start_path(walk, SPAN("value"));
    if (walk->show == DIFF_PATHS) {
        compare_whole(walk, values, node_add_canonical, holds_secret(walk, values, marks));
    } else {
        compare(walk, values, marks);
    }
}

/* Any other, such as "private" or "identity", may hold a copy of a secret. */
static bool is_harmless(struct span field)
{
    static const char *const harmless[] = {
        "status",       "tainted",    "schema_version",        "identity_schema_version",
        "dependencies", "depends_on", "create_before_destroy", "sensitive",
    };

    for (size_t i = 0; i < COUNT_OF(harmless); i++) {
        if (span_equals(field, span_of(harmless[i]))) {
            return true;
        }
    }
    return false;
}

static void compare_metadata(struct walk *walk, const struct delta_row *row, struct pair objects,
                             bool value_changed)
{
    struct zip zip = {.parents = objects};
    bool is_output = row->after->kind == ITEM_OUTPUT;
    SCOPED(buf) before = {0};
    SCOPED(buf) after = {0};
    struct pair field;

    while (zip_next(&zip, &field)) {
        struct span key = either(field)->key;
        bool told = is_output ? span_equals(key, SPAN("value")) ||
                                    (value_changed && span_equals(key, SPAN("type")))
                              : either(field) == instance_attributes(objects.after) ||
                                    either(field) == instance_attributes(objects.before);

        if (!told) {
            start_path(walk, key);
            compare_whole(walk, field, field_add_canonical, !is_harmless(key));
        }
    }
    buf_add_text(&before, row->before->resource->provider);
    buf_add_text(&after, row->after->resource->provider);
    start_path(walk, SPAN("provider"));
    report(walk, &before, &after, false);
}

void paths_describe(const struct delta_row *row, const struct tree_node *before,
                    const struct tree_node *after, enum diff_show show, struct secrets *secrets,
                    json_t *view)
{
    const struct item *item = delta_item(row);
    const struct tree_node *status = node_member(after, SPAN("status"));
    struct pair objects = {before, after};
    struct walk walk = {.show = show, .secrets = secrets, .rows = json_array()};

    if (item->kind == ITEM_OUTPUT) {
        compare_output(&walk, objects, item->resource->name);
    } else {
        compare_attributes(&walk, objects);
    }
    bool value_changed = json_array_size(walk.rows) > 0;
    json_object_set_new(view, "attributes", walk.rows);
    if (before != NULL && after != NULL) {
        walk.rows = json_array();
        compare_metadata(&walk, row, objects, value_changed);
        json_object_set_new(view, "metadata", walk.rows);
    }
    if ((status != NULL && span_equals(status->raw, SPAN("\"tainted\""))) ||
        node_is(node_member(after, SPAN("tainted")), SCAN_TRUE)) {
        doc_set_flag(view, "tainted", true);
    }
    if (walk.truncated) {
        doc_set_flag(view, "truncated", true);
    }
    buf_release(&walk.path);
}
