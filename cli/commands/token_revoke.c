#include "backend/auth/caller.h"
#include "cli/client/change.h"
#include "cli/client/client.h"

/* It does not ask: a leaked token must be quick to stop, and another is quick to make. */
static enum status revoke_one(struct invocation *in, const char *noun, struct error *err)
{
    const char *name = invocation_operand(in, 0);
    json_auto_t *reply = NULL;

    if (caller_check_token_name(name, err) != ST_OK) {
        return ST_INVALID;
    }
    SCOPED_FREE char *path = mem_printf("/v1/%ss/%s", noun, name);
    client_path_add_query(&path, "reason", invocation_value(in, &flag_reason));
    enum status status = client_call(in->client, "DELETE", path, NULL, &reply, err);
    if (status == ST_OK) {
        SCOPED_FREE char *sentence = mem_printf("The %s %s is revoked.", noun, name);

        change_report(in, reply, sentence);
    }
    return status;
}

static enum status revoke_token(struct invocation *in, struct error *err)
{
    return revoke_one(in, "token", err);
}

static enum status revoke_login(struct invocation *in, struct error *err)
{
    return revoke_one(in, "login", err);
}

const struct command command_token_revoke = {
    .name = "token revoke",
    .operands = "NAME",
    .summary = "Revoke a token",
    .details = "Every node refuses it within 2 s, also in the middle of an apply. Its name can be "
               "used again. This command does not ask.",
    .example = "tfledger token revoke ci-dev --reason 'printed in a build log'",
    .flags = {&flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .calls_server = true,
    .run = revoke_token,
};

const struct command command_login_revoke = {
    .name = "login revoke",
    .operands = "NAME",
    .summary = "Revoke a token that `terraform login` made",
    .details = "Anybody may revoke their own, and an admin of * anybody's. This command does not "
               "ask.",
    .example = "tfledger login revoke login-5f0c2a9d41e7b368 --reason 'lost laptop'",
    .flags = {&flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .calls_server = true,
    .run = revoke_login,
};
