#include "agent/variables.h"

#include <fnmatch.h>
#include <string.h>

#include "agent/nofollow.h"
#include "agent/order.h"
#include "base/text.h"
#include "settings/variable_name.h"

/* They choose the backend, the workspace, the credentials, or where the client's files go. */
static const char *const reserved[] = {
    "HOME",        "TMPDIR",           "TERRAFORM_CONFIG",       "TF_CLI_CONFIG_FILE",
    "TF_CLI_ARGS", "TF_CLI_ARGS_init", "TF_CLI_ARGS_show",       "TF_CLI_ARGS_providers*",
    "TF_CLOUD_*",  "TF_DATA_DIR",      "TF_FORCE_LOCAL_BACKEND", "TF_WORKSPACE",
    "TFE_RUN_ID",  "TF_INPUT",         "TF_IN_AUTOMATION",
};

static bool is_reserved(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        if (fnmatch(reserved[i], name, 0) == 0) {
            return true;
        }
    }
    return fnmatch("TF_TOKEN_tfledger_invalid", name, FNM_CASEFOLD) == 0;
}

/* The variables of one category that no later one replaces, by their keys. */
static json_t *effective_variables(const json_t *variables, bool is_environment)
{
    json_t *by_key = json_object();

    for (size_t i = 0; i < json_array_size(variables); i++) {
        struct order_variable variable = order_variable_decode(json_array_get(variables, i));

        if (text_equals(variable.category, "env") == is_environment) {
            json_object_set(by_key, variable.key, json_array_get(variables, i));
        }
    }
    return by_key;
}

static enum status check_key(const char *key, bool is_environment, struct error *err)
{
    return variable_name_check(key, is_environment, err) == ST_OK
               ? ST_OK
               : error_wrap(err, ST_INVALID, "\"%.200s\" cannot name a variable", key);
}

/* In a JSON file of variables a string is only a string, whatever it holds. */
static enum status write_variable(struct order_variable variable, int folder, struct strings *files,
                                  struct error *err)
{
    json_auto_t *as_json = json_pack("{ss}", variable.key, variable.value);
    SCOPED(buf) text = {0};

    if (check_key(variable.key, false, err) != ST_OK) {
        return ST_INVALID;
    }
    if (variable.hcl) {
        buf_printf(&text, "%s = %s\n", variable.key, variable.value);
    } else {
        doc_dump(as_json, &text);
    }
    strings_printf(files, "%s.tfvars%s", variable.key, variable.hcl ? "" : ".json");
    return nofollow_write(folder, files->items[files->count - 1], buf_span(&text), err);
}

enum status variables_write(const json_t *variables, int folder, struct strings *files,
                            struct error *err)
{
    json_auto_t *by_key = effective_variables(variables, false);
    const char *key = NULL;
    json_t *variable = NULL;

    json_object_foreach (by_key, key, variable) {
        enum status status = write_variable(order_variable_decode(variable), folder, files, err);

        if (status != ST_OK) {
            return status;
        }
    }
    return ST_OK;
}

enum status variables_add_environment(const json_t *variables, struct strings *environment,
                                      struct strings *ignored, struct error *err)
{
    json_auto_t *by_key = effective_variables(variables, true);
    const char *key = NULL;
    json_t *variable = NULL;

    json_object_foreach (by_key, key, variable) {
        if (check_key(key, true, err) != ST_OK) {
            return ST_INVALID;
        }
        if (is_reserved(key)) {
            strings_add(ignored, span_of(key));
        } else {
            strings_printf(environment, "%s=%s", key, order_variable_decode(variable).value);
        }
    }
    return ST_OK;
}

void variables_add_sensitive_names(const json_t *variables, struct strings *names)
{
    for (int is_environment = 0; is_environment <= 1; is_environment++) {
        json_auto_t *by_key = effective_variables(variables, is_environment);
        const char *prefix = is_environment ? "TF_VAR_" : "";
        const char *key = NULL;
        json_t *variable = NULL;

        json_object_foreach (by_key, key, variable) {
            if (order_variable_decode(variable).sensitive &&
                span_starts_with(span_of(key), prefix)) {
                strings_add(names, span_of(key + strlen(prefix)));
            }
        }
    }
}
