#include "backend/workspaces/variables.h"

#include "base/text.h"
#include "settings/variable_name.h"

enum {
    VARIABLES_MAX = 500,
    VALUES_MAX_BYTES = 512 * 1024,
};

struct variable variable_of_item(const json_t *item)
{
    struct variable variable = variable_decode(item);

    variable.category = variable.category != NULL ? variable.category : "terraform";
    return variable;
}

char *variable_full_name(const json_t *item)
{
    return mem_printf("%s.%s", variable_of_item(item).category, variable_of_item(item).key);
}

static enum status check_item(const json_t *item, struct error *err)
{
    struct variable given = variable_of_item(item);
    bool is_env = text_equals(given.category, "env");

    if (json_unpack_ex((json_t *)item, NULL, JSON_VALIDATE_ONLY, "{s?s s?s s?s s?b s?b s?b !}",
                       "key", "category", "value", "hcl", "sensitive", "remove") != 0) {
        return error_set(err, ST_INVALID,
                         "it takes only the strings key, category and value, and the flags hcl, "
                         "sensitive and remove");
    }
    if (!is_env && !text_equals(given.category, "terraform")) {
        return error_set(err, ST_INVALID, "its category must be terraform or env");
    }
    return variable_name_check(given.key, is_env, err);
}

/* The size of the list if it is not there. */
static size_t find_variable(const json_t *variables, const struct variable *wanted)
{
    size_t i = 0;

    for (; i < json_array_size(variables); i++) {
        struct variable variable = variable_of_item(json_array_get(variables, i));

        if (text_equals(variable.key, wanted->key) &&
            text_equals(variable.category, wanted->category)) {
            break;
        }
    }
    return i;
}

static enum status check_result(const struct variable *result, bool reveals, bool encrypted,
                                struct error *err)
{
    if (result->value == NULL) {
        return error_set(err, ST_INVALID, "it is new, so give its value");
    }
    if (reveals) {
        return error_set(err, ST_INVALID,
                         "a sensitive value is never shown. Give a new value along with "
                         "sensitive: false");
    }
    if (result->sensitive && !encrypted) {
        return error_set(err, ST_INVALID,
                         "it is sensitive, and this server stores without encryption. Make a key "
                         "with `tfledger key new`, and start the server with --key-file");
    }
    if (result->hcl && text_equals(result->category, "env")) {
        return error_set(err, ST_INVALID, "an environment variable is text, and cannot be hcl");
    }
    return ST_OK;
}

static enum status merge_one(const json_t *item, bool encrypted, json_t *variables, bool *differs,
                             struct error *err)
{
    struct variable given = variable_of_item(item);

    if (check_item(item, err) != ST_OK) {
        return ST_INVALID;
    }
    size_t index = find_variable(variables, &given);
    struct variable old = variable_of_item(json_array_get(variables, index));

    if (doc_flag(item, "remove")) {
        *differs = json_array_remove(variables, index) == 0;
        return ST_OK;
    }
    json_auto_t *merged = variable_encode(&old);
    json_object_update_new(merged, json_deep_copy(item));
    json_object_del(merged, "remove");

    struct variable result = variable_of_item(merged);
    if (check_result(&result, old.sensitive && !result.sensitive && given.value == NULL, encrypted,
                     err) != ST_OK) {
        return ST_INVALID;
    }
    /* Whether anything was recorded must not confirm a guess at a sensitive value. */
    *differs = !json_equal(old.json, merged) || (old.sensitive && given.value != NULL);
    if (old.json == NULL) {
        json_array_append(variables, merged);
    } else {
        json_array_set(variables, index, merged);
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
            SCOPED_FREE char *name = variable_full_name(item);

            json_array_append_new(changed, json_string(name));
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
