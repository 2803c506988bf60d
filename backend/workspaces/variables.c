#include "backend/workspaces/variables.h"

#include <string.h>

#include "base/text.h"
#include "settings/variable_name.h"

enum {

    VARIABLES_MAX = 500,
    VALUES_MAX_BYTES = 512 * 1024,
};

static const char *category_of(const json_t *item)
{
    return doc_text(item, "category", "terraform");
}

static enum status check_members(const json_t *item, struct error *err)
{
    static const char *const texts[] = {"key", "category", "value"};
    static const char *const flags[] = {"hcl", "sensitive", "remove"};
    size_t sound = 0;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        sound += json_is_string(json_object_get(item, texts[i]));
        sound += json_is_boolean(json_object_get(item, flags[i]));
    }
    return json_is_object(item) && sound == json_object_size(item)
               ? ST_OK
               : error_set(err, ST_INVALID,
                           "it takes only the strings key, category and value, and the flags hcl, "
                           "sensitive and remove");
}

static enum status check_name(const json_t *item, struct error *err)
{
    const char *key = doc_text(item, "key", "");
    bool is_env = text_equals(category_of(item), "env");

    if (!is_env && !text_equals(category_of(item), "terraform")) {
        return error_set(err, ST_INVALID, "its category must be terraform or env");
    }
    return variable_name_check(key, is_env, err);
}

/* The size of the list if it is not there. */
static size_t find(const json_t *variables, const json_t *item)
{
    size_t i = 0;

    for (; i < json_array_size(variables); i++) {
        const json_t *variable = json_array_get(variables, i);

        if (json_equal(json_object_get(variable, "key"), json_object_get(item, "key")) &&
            text_equals(category_of(variable), category_of(item))) {
            break;
        }
    }
    return i;
}

static enum status check_result(const json_t *old, const json_t *item, const json_t *result,
                                bool encrypted, struct error *err)
{
    if (json_object_get(result, "value") == NULL) {
        return error_set(err, ST_INVALID, "it is new, so give its value");
    }
    if (doc_flag(old, "sensitive") && !doc_flag(result, "sensitive") &&
        json_object_get(item, "value") == NULL) {
        return error_set(err, ST_INVALID,
                         "a sensitive value is never shown. Give a new value along with "
                         "sensitive: false");
    }
    if (doc_flag(result, "sensitive") && !encrypted) {
        return error_set(err, ST_INVALID,
                         "it is sensitive, and this server stores without encryption. Make a key "
                         "with `tfledger key new`, and start the server with --key-file");
    }
    if (doc_flag(result, "hcl") && text_equals(category_of(result), "env")) {
        return error_set(err, ST_INVALID, "an environment variable is text, and cannot be hcl");
    }
    return ST_OK;
}

static enum status merge_one(const json_t *item, bool encrypted, json_t *variables, bool *differs,
                             struct error *err)
{
    if (check_members(item, err) != ST_OK || check_name(item, err) != ST_OK) {
        return ST_INVALID;
    }
    size_t index = find(variables, item);
    const json_t *old = json_array_get(variables, index);

    if (doc_flag(item, "remove")) {
        *differs = json_array_remove(variables, index) == 0;
        return ST_OK;
    }
    json_auto_t *result = old != NULL
                              ? json_deep_copy(old)
                              : json_pack("{ss ss sb sb}", "key", "", "category", category_of(item),
                                          "hcl", false, "sensitive", false);
    json_object_update_new(result, json_deep_copy(item));
    json_object_del(result, "remove");
    if (check_result(old, item, result, encrypted, err) != ST_OK) {
        return ST_INVALID;
    }
    /* Whether anything was recorded must not confirm a guess at a sensitive value. */
    *differs = !json_equal(old, result) ||
               (doc_flag(old, "sensitive") && json_object_get(item, "value") != NULL);
    if (old == NULL) {
        json_array_append(variables, result);
    } else {
        json_array_set(variables, index, result);
    }
    return ST_OK;
}

static enum status check_size(const json_t *variables, struct error *err)
{
    size_t bytes = 0;

    for (size_t i = 0; i < json_array_size(variables); i++) {
        bytes += json_string_length(json_object_get(json_array_get(variables, i), "value"));
    }
    return json_array_size(variables) <= VARIABLES_MAX && bytes <= VALUES_MAX_BYTES
               ? ST_OK
               : error_set(err, ST_INVALID,
                           "a workspace holds up to %d variables, of %d KiB in all. Remove some",
                           VARIABLES_MAX, VALUES_MAX_BYTES / 1024);
}

enum status variables_merge(const json_t *items, bool encrypted, json_t *variables, json_t *changed,
                            struct error *err)
{
    if (!json_is_array(items)) {
        return error_set(err, ST_INVALID, "variables must be a list of those to set or remove");
    }
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        bool differs = false;

        if (merge_one(item, encrypted, variables, &differs, err) != ST_OK) {
            return error_wrap(err, ST_INVALID, "variable %zu", i + 1);
        }
        if (differs) {
            json_array_append_new(
                changed, json_sprintf("%s.%s", category_of(item), doc_text(item, "key", "")));
        }
    }
    return check_size(variables, err);
}

enum status variables_try(const json_t *item, json_t *variables, struct error *err)
{
    json_auto_t *trial = json_copy(variables);
    bool differs = false;

    if (merge_one(item, false, trial, &differs, err) != ST_OK || check_size(trial, err) != ST_OK) {
        return ST_INVALID;
    }
    json_array_clear(variables);
    json_array_extend(variables, trial);
    return ST_OK;
}

json_t *variables_without_values(const json_t *variables)
{
    json_t *copy = json_deep_copy(variables);

    for (size_t i = 0; i < json_array_size(copy); i++) {
        json_object_del(json_array_get(copy, i), "value");
    }
    return copy;
}
