#include "cli/exec/cloud_token.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/exec/backend.h"
#include "cli/exec/hcl.h"

/* TF_TOKEN_a_b__c for a.b-c. The clients also accept dots and dashes as they are. */
static char *variable_for(struct span host)
{
    struct buf name = {0};

    buf_add_text(&name, "TF_TOKEN_");
    for (size_t i = 0; i < host.len; i++) {
        if (host.data[i] == '.' || host.data[i] == '-') {
            buf_add_text(&name, host.data[i] == '.' ? "_" : "__");
        } else {
            buf_add_char(&name, host.data[i]);
        }
    }
    return buf_detach(&name);
}

/* Adds each spelling that is set. */
static void add_set_variables(const char *host, struct strings *names)
{
    SCOPED_FREE char *wanted = variable_for(span_of(host));

    for (char **entry = environ; *entry != NULL; entry++) {
        struct span name = {*entry, strcspn(*entry, "=")};
        SCOPED_FREE char *spelt = variable_for(span_slice(name, strlen("TF_TOKEN_"), SIZE_MAX));

        if (span_starts_with(name, "TF_TOKEN_") && strcasecmp(spelt, wanted) == 0) {
            strings_add(names, name);
        }
    }
}

static void add_settings_files(struct strings *paths)
{
    const char *home = variable_value("HOME");
    const char *xdg = variable_value("XDG_CONFIG_HOME");

    /* The clients then read no other file. */
    if (variable_value("TF_CLI_CONFIG_FILE") != NULL) {
        strings_add(paths, span_of(variable_value("TF_CLI_CONFIG_FILE")));
        return;
    }
    if (home != NULL) {
        strings_printf(paths, "%s/.terraform.d/credentials.tfrc.json", home);
        strings_printf(paths, "%s/.tofurc", home);
        strings_printf(paths, "%s/.terraformrc", home);
    }
    if (xdg != NULL) {
        strings_printf(paths, "%s/opentofu/credentials.tfrc.json", xdg);
        strings_printf(paths, "%s/opentofu/tofurc", xdg);
    }
}

static void take_if_first(struct credential *credential, const char *token, const char *origin)
{
    if (credential->token == NULL && token != NULL) {
        *credential = (struct credential){.token = mem_strdup(token), .origin = mem_strdup(origin)};
    }
}

void cloud_token_find(const char *host, struct credential *credential)
{
    SCOPED(strings) variables = {0};
    SCOPED(strings) paths = {0};

    add_set_variables(host, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        take_if_first(credential, variable_value(variables.items[i]), variables.items[i]);
    }
    add_settings_files(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        json_auto_t *file = hcl_read_file(paths.items[i]);
        const json_t *block = hcl_block(hcl_block(file, "credentials"), host);

        take_if_first(credential, backend_setting(block, "token", NULL), paths.items[i]);
    }
}

void cloud_token_export(const char *host, const char *token)
{
    SCOPED(strings) variables = {0};
    SCOPED_FREE char *name = variable_for(span_of(host));

    add_set_variables(host, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        unsetenv(variables.items[i]);
    }
    setenv(name, token, true);
}
