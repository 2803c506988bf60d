#include "agent/variables.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "agent/tree.h"
#include "base/text.h"

enum {
    KEY_MAX_BYTES = 200
};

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

static bool is_name(const char *key, bool as_in_hcl)
{
    bool fit = key[0] != '\0' && key[0] != '-' && !isdigit((unsigned char)key[0]) &&
               strlen(key) <= KEY_MAX_BYTES;

    for (const unsigned char *at = (const unsigned char *)key; fit && *at != '\0'; at++) {
        fit = isalnum(*at) || *at == '_' || (as_in_hcl && (*at == '-' || *at >= 0x80));
    }
    return fit;
}

bool variables_is_environment_name(const char *name)
{
    return is_name(name, false);
}

/* The variables of one category that count, by their keys. */
static json_t *winners(const json_t *variables, const char *category)
{
    json_t *by_key = json_object();

    for (size_t i = 0; i < json_array_size(variables); i++) {
        json_t *variable = json_array_get(variables, i);

        if (text_equals(doc_text(variable, "category", "terraform"), category)) {
            json_object_set(by_key, doc_text(variable, "key", ""), variable);
        }
    }
    return by_key;
}

static enum status refuse_key(const char *key, struct error *err)
{
    return error_set(
        err, ST_INVALID,
        "\"%.*s\" cannot name a variable; use letters, digits and _, and no digit first",
        KEY_MAX_BYTES, key);
}

/* In a JSON file of variables a string is only a string, whatever it holds. */
static void add_definition(struct buf *text, const char *key, const json_t *variable)
{
    const char *value = doc_text(variable, "value", "");

    if (doc_flag(variable, "hcl")) {
        buf_printf(text, "%s = %s\n", key, value);
    } else {
        json_auto_t *one = json_pack("{ss}", key, value);

        doc_dump(one, text);
    }
}

enum status variables_write(const json_t *variables, int folder, struct strings *files,
                            struct error *err)
{
    json_auto_t *by_key = winners(variables, "terraform");
    const char *key = NULL;
    json_t *variable = NULL;

    json_object_foreach (by_key, key, variable) {
        SCOPED_FREE char *file =
            mem_printf("%s.tfvars%s", key, doc_flag(variable, "hcl") ? "" : ".json");
        SCOPED(buf) text = {0};

        if (!is_name(key, true)) {
            return refuse_key(key, err);
        }
        add_definition(&text, key, variable);
        enum status status = tree_write(folder, file, buf_span(&text), err);
        if (status != ST_OK) {
            return status;
        }
        strings_add(files, span_of(file));
    }
    return ST_OK;
}

enum status variables_add_environment(const json_t *variables, struct strings *environment,
                                      struct strings *ignored, struct error *err)
{
    json_auto_t *by_key = winners(variables, "env");
    const char *key = NULL;
    json_t *variable = NULL;

    json_object_foreach (by_key, key, variable) {
        SCOPED_FREE char *entry = mem_printf("%s=%s", key, doc_text(variable, "value", ""));

        if (!variables_is_environment_name(key)) {
            return refuse_key(key, err);
        }
        if (is_reserved(key)) {
            strings_add(ignored, span_of(key));
        } else {
            strings_add(environment, span_of(entry));
        }
    }
    return ST_OK;
}

/* The client indents and prefixes what it quotes, so each line is looked for alone. */
static void add_lines(struct strings *secrets, const char *text)
{
    while (*text != '\0') {
        size_t len = strcspn(text, "\n");
        struct span line = span_trim((struct span){text, len});

        if (line.len >= SECRET_MIN_BYTES) {
            strings_add(secrets, line);
        }
        text += len + (text[len] == '\n');
    }
}

/* A client prints each string of a list or a map alone, with its escapes or without. */
static void add_hcl_strings(struct strings *secrets, const char *text)
{
    for (const char *start = strchr(text, '"'); start != NULL; start = strchr(text, '"')) {
        text = start + 1;
        while (*text != '\0' && *text != '"' && *text != '\n') {
            text += text[0] == '\\' && text[1] != '\0' ? 2 : 1;
        }
        if (*text != '"') {
            continue;
        }
        size_t len = (size_t)(++text - start);
        char next = text[strspn(text, " \t")];
        SCOPED_FREE char *written = span_dup((struct span){start + 1, len - 2});
        json_auto_t *meant = json_loadb(start, len, JSON_DECODE_ANY, NULL);

        /* Keys stay, as they do in a sensitive map. */
        if (next != '=' && next != ':') {
            add_lines(secrets, written);
            add_lines(secrets, meant == NULL ? "" : json_string_value(meant));
        }
    }
}

void variables_add_secrets(const json_t *variables, struct strings *secrets)
{
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const json_t *variable = json_array_get(variables, i);
        const char *value = doc_text(variable, "value", "");

        if (doc_flag(variable, "sensitive")) {
            json_auto_t *string = json_string(value);
            SCOPED_FREE char *quoted = mem_check(json_dumps(string, JSON_ENCODE_ANY));

            quoted[strlen(quoted) - 1] = '\0';
            add_lines(secrets, value);
            if (strcmp(quoted + 1, value) != 0) {
                add_lines(secrets, quoted + 1);
            }
            if (doc_flag(variable, "hcl")) {
                add_hcl_strings(secrets, value);
            }
        }
    }
}

void variables_add_sensitive_names(const json_t *variables, struct strings *names)
{
    static const char *const ways[][2] = {{"terraform", ""}, {"env", "TF_VAR_"}};

    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        json_auto_t *by_key = winners(variables, ways[i][0]);
        const char *key = NULL;
        json_t *variable = NULL;

        json_object_foreach (by_key, key, variable) {
            if (doc_flag(variable, "sensitive") && span_starts_with(span_of(key), ways[i][1])) {
                strings_add(names, span_of(key + strlen(ways[i][1])));
            }
        }
    }
}
