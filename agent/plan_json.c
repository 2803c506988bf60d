#include "agent/plan_json.h"

#include <string.h>

#include "agent/variables.h"
#include "base/text.h"

json_t *plan_json_parse(struct span text)
{
    json_error_t why;
    json_t *doc = json_loadb(text.data, text.len, JSON_ALLOW_NUL, &why);

    if (doc == NULL && json_error_code(&why) == json_error_numeric_overflow) {
        doc = json_loadb(text.data, text.len, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    }
    if (!json_is_object(doc)) {
        json_decref(doc);
        return NULL;
    }
    return doc;
}

static bool has_action(const json_t *change, const char *action)
{
    const json_t *actions = json_object_get(change, "actions");

    return text_equals(json_string_value(json_array_get(actions, 0)), action) ||
           text_equals(json_string_value(json_array_get(actions, 1)), action);
}

json_t *plan_json_summary(const json_t *plan)
{
    const json_t *resources = json_object_get(plan, "resource_changes");
    json_int_t added = 0;
    json_int_t changed = 0;
    json_int_t destroyed = 0;
    json_int_t imported = 0;

    for (size_t i = 0; i < json_array_size(resources); i++) {
        const json_t *resource = json_array_get(resources, i);
        const json_t *change = json_object_get(resource, "change");

        if (text_equals(doc_text(resource, "mode", NULL), "managed")) {
            added += has_action(change, "create");
            changed += has_action(change, "update");
            destroyed += has_action(change, "delete");
            imported += json_is_object(json_object_get(change, "importing"));
        }
    }
    return json_pack("{sI sI sI sI}", "add", added, "change", changed, "destroy", destroyed,
                     "import", imported);
}

/* One place in a change: its two values, and the marks that say which parts are sensitive. */
struct place {
    json_t *before;
    json_t *after;
    const json_t *before_marks;
    const json_t *after_marks;
    bool is_sensitive;
};

/* Of the same type, as the client checks it against the schema. */
static json_t *stand_in(json_t *value, bool differs)
{
    if (json_is_string(value)) {
        return json_string(differs ? "(changed sensitive value)" : "(sensitive value)");
    }
    if (json_is_number(value)) {
        return json_integer(differs);
    }
    return json_is_boolean(value) ? json_boolean(differs) : json_incref(value);
}

/* `key` is NULL for a list. */
static json_t *child_of(const json_t *parent, const char *key, size_t index)
{
    return key != NULL ? json_object_get(parent, key) : json_array_get(parent, index);
}

static void replace_child(json_t *parent, const char *key, size_t index, bool differs)
{
    json_t *child = child_of(parent, key, index);

    if (child != NULL && key != NULL) {
        json_object_set_new(parent, key, stand_in(child, differs));
    } else if (child != NULL) {
        json_array_set_new(parent, index, stand_in(child, differs));
    }
}

struct places {
    struct place *items;
    size_t count;
    const struct strings *secrets;
};

struct digits {
    char text[32];
};

/* Empty unless it is a number that is long enough to be told from others. */
static struct digits digits_of(const json_t *value)
{
    struct digits digits = {""};

    if (json_is_integer(value)) {
        snprintf(digits.text, sizeof(digits.text), "%" JSON_INTEGER_FORMAT,
                 json_integer_value(value));
    } else if (json_is_real(value)) {
        snprintf(digits.text, sizeof(digits.text), "%.15g", json_real_value(value));
    }
    return strlen(digits.text) >= SECRET_MIN_BYTES ? digits : (struct digits){""};
}

/* A short secret counts only as the whole of a string. */
static bool holds_secret(const json_t *value, const struct strings *secrets)
{
    struct digits digits = digits_of(value);
    struct span text = json_is_string(value)
                           ? (struct span){json_string_value(value), json_string_length(value)}
                           : span_of(digits.text);

    for (size_t i = 0; text.len > 0 && i < secrets->count; i++) {
        size_t len = strlen(secrets->items[i]);

        if ((len >= SECRET_MIN_BYTES || len == text.len) &&
            memmem(text.data, text.len, secrets->items[i], len) != NULL) {
            return true;
        }
    }
    return false;
}

static void add_place(struct places *places, struct place place)
{
    places->items = mem_grow(places->items, places->count, sizeof(place));
    places->items[places->count++] = place;
}

static json_t *if_nested(json_t *value)
{
    return json_is_object(value) || json_is_array(value) ? value : NULL;
}

/* What either side marks is hidden on both, and stays equal or unequal, so the plan reads the
 * same. */
static void redact_child(struct place at, const char *key, size_t index, struct places *places)
{
    json_t *before = child_of(at.before, key, index);
    json_t *after = child_of(at.after, key, index);
    struct place child = {if_nested(before), if_nested(after),
                          child_of(at.before_marks, key, index),
                          child_of(at.after_marks, key, index), at.is_sensitive};

    child.is_sensitive |= json_is_true(child.before_marks) || json_is_true(child.after_marks);
    if (child.before != NULL || child.after != NULL) {
        add_place(places, child);
    }
    if (child.is_sensitive || holds_secret(before, places->secrets) ||
        holds_secret(after, places->secrets)) {
        bool differs = !json_equal(before, after);

        replace_child(at.before, key, index, false);
        replace_child(at.after, key, index, differs);
    }
}

static void redact_children(struct place at, struct places *places)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach (at.before, key, value) {
        redact_child(at, key, 0, places);
    }
    json_object_foreach (at.after, key, value) {
        if (json_object_get(at.before, key) == NULL) {
            redact_child(at, key, 0, places);
        }
    }
    for (size_t i = 0; i < json_array_size(at.before) || i < json_array_size(at.after); i++) {
        redact_child(at, NULL, i, places);
    }
}

/* A list of just that member, which gives a bare value a parent. */
static json_t *boxed(const json_t *change, const char *key)
{
    return json_pack("[O?]", json_object_get(change, key));
}

static void redact_place(struct place top, const struct strings *secrets)
{
    struct places places = {.secrets = secrets};

    add_place(&places, top);
    for (size_t i = 0; i < places.count; i++) {
        redact_children(places.items[i], &places);
    }
    free(places.items);
}

static void redact_change(json_t *change, const struct strings *secrets, bool heeds_marks)
{
    json_auto_t *before = boxed(change, "before");
    json_auto_t *after = boxed(change, "after");
    json_auto_t *before_marks = heeds_marks ? boxed(change, "before_sensitive") : NULL;
    json_auto_t *after_marks = heeds_marks ? boxed(change, "after_sensitive") : NULL;

    redact_place((struct place){before, after, before_marks, after_marks, false}, secrets);
    json_object_update_existing_new(change,
                                    json_pack("{sO sO}", "before", json_array_get(before, 0),
                                              "after", json_array_get(after, 0)));
}

static void redact_member(json_t *object, const char *key, const struct strings *secrets,
                          bool is_sensitive)
{
    json_auto_t *value = boxed(object, key);

    redact_place((struct place){.before = value, .is_sensitive = is_sensitive}, secrets);
    json_object_set(object, key, json_array_get(value, 0));
}

static void add_children(json_t *queue, json_t *parent)
{
    const char *key = NULL;
    json_t *child = NULL;

    json_array_extend(queue, parent);
    json_object_foreach (parent, key, child) {
        json_array_append(queue, child);
    }
}

/* The client has evaluated the value, so this finds what no reading of its HCL would. */
static void add_leaves(json_t *value, struct strings *secrets)
{
    json_auto_t *queue = json_pack("[O]", value);

    for (size_t i = 0; i < json_array_size(queue); i++) {
        json_t *part = json_array_get(queue, i);
        struct digits digits = digits_of(part);
        const char *text = json_is_string(part) ? json_string_value(part) : digits.text;

        if (text[0] != '\0') {
            strings_add(secrets, span_of(text));
        }
        add_children(queue, part);
    }
}

/* Only members that hold values are touched, so that a secret which is also a word of the format,
 * or part of an address, breaks no tool. */
static void redact_everywhere(json_t *plan, const struct strings *secrets)
{
    json_auto_t *queue = json_pack("[O]", plan);

    for (size_t i = 0; i < json_array_size(queue); i++) {
        json_t *part = json_array_get(queue, i);
        bool is_change = json_is_array(json_object_get(part, "actions"));
        bool names_changes = part == json_object_get(plan, "output_changes");
        const char *key = NULL;
        json_t *child = NULL;

        if (is_change) {
            redact_change(part, secrets, false);
        }
        json_array_extend(queue, part);
        json_object_foreach (part, key, child) {
            if (is_change && text_list_has("before,after", key)) {
                continue;
            }
            if (!names_changes &&
                text_list_has("value,values,constant_value,default,identity,before_identity,"
                              "after_identity,importing,generated_config,message,source,"
                              "config_values",
                              key)) {
                redact_member(part, key, secrets, false);
            } else if (if_nested(child) != NULL) {
                json_array_append(queue, child);
            }
        }
    }
}

/* Passes over JSON text up to its next number, which is empty at the end. */
static struct span next_number(const char **rest)
{
    const char *at = *rest;

    for (bool quoted = false; *at != '\0' && (quoted || strchr("-0123456789", *at) == NULL); at++) {
        quoted ^= *at == '"';
        at += *at == '\\';
    }
    *rest = at + strspn(at, "+-.0123456789eE");
    return (struct span){at, (size_t)(*rest - at)};
}

/* A plan's numbers have more digits than a double. Stand-ins keep their types, so the numbers of
 * the two texts pair up. */
static void add_with_numbers_of(const char *original, const char *text, struct buf *out)
{
    while (*text != '\0') {
        const char *start = text;
        struct span now = next_number(&text);
        struct span was = next_number(&original);
        double number = strtod(now.data, NULL);

        buf_add(out, (struct span){start, (size_t)(now.data - start)});
        buf_add(out, now.len > 0 && number == strtod(was.data, NULL) ? was : now);
    }
}

void plan_json_hide_variables(json_t *plan, const json_t *variables, struct buf *text)
{
    SCOPED(strings) secrets = {0};
    SCOPED(strings) names = {0};
    SCOPED(buf) original = {0};

    variables_add_secrets(variables, &secrets);
    variables_add_sensitive_names(variables, &names);
    if (secrets.count == 0 && names.count == 0) {
        return;
    }
    for (size_t i = 0; i < names.count; i++) {
        json_t *variable = json_object_get(json_object_get(plan, "variables"), names.items[i]);

        if (json_object_get(variable, "value") != NULL) {
            add_leaves(json_object_get(variable, "value"), &secrets);
            redact_member(variable, "value", &secrets, true);
        }
    }
    redact_everywhere(plan, &secrets);

    SCOPED_FREE char *hidden = mem_check(json_dumps(plan, JSON_COMPACT));
    buf_move(&original, text);
    add_with_numbers_of(buf_text(&original), hidden, text);
}

static void redact_resources(const json_t *resources, const struct strings *secrets, json_t *types)
{
    for (size_t i = 0; i < json_array_size(resources); i++) {
        const json_t *resource = json_array_get(resources, i);

        redact_change(json_object_get(resource, "change"), secrets, true);
        doc_set_flag(types, doc_text(resource, "type", ""), true);
    }
}

/* A large provider's schemas run to megabytes. */
static void keep_schemas_of(const json_t *types, json_t *schemas)
{
    const char *type = NULL;
    json_t *schema = NULL;
    void *next = NULL;

    json_object_foreach_safe(schemas, next, type, schema)
    {
        if (!doc_flag(types, type)) {
            json_object_del(schemas, type);
        }
    }
}

void plan_json_add_redacted(json_t *plan, json_t *schemas, const struct strings *secrets,
                            struct buf *out)
{
    json_t *resources = json_object_get(plan, "resource_changes");
    json_t *drift = json_object_get(plan, "resource_drift");
    json_t *outputs = json_object_get(plan, "output_changes");
    json_t *providers = json_object_get(schemas, "provider_schemas");
    json_auto_t *types = json_object();
    const char *key = NULL;
    json_t *value = NULL;

    redact_resources(resources, secrets, types);
    redact_resources(drift, secrets, types);
    json_object_foreach (outputs, key, value) {
        redact_change(value, secrets, true);
    }
    json_object_foreach (providers, key, value) {
        keep_schemas_of(types, json_object_get(value, "resource_schemas"));
        keep_schemas_of(types, json_object_get(value, "data_source_schemas"));
    }
    json_auto_t *redacted = json_pack(
        "{sO* sO* sO* sO* sO* sO* sO*}", "plan_format_version",
        json_object_get(plan, "format_version"), "resource_changes", resources, "resource_drift",
        drift, "relevant_attributes", json_object_get(plan, "relevant_attributes"),
        "output_changes", outputs, "provider_format_version",
        json_object_get(schemas, "format_version"), "provider_schemas", providers);
    /* With more digits, 0.1 would gain a tail. */
    SCOPED_FREE char *text =
        mem_check(json_dumps(redacted, JSON_COMPACT | JSON_REAL_PRECISION(15)));

    buf_add_text(out, text);
}
