/* The commands about tokens and logins. */
#include "backend/auth/caller.h"
#include "backend/auth/grant.h"
#include "cli/client/change.h"
#include "cli/client/client.h"
#include "cli/output/describe.h"
#include "cli/output/listing.h"
#include "cli/output/output.h"

static const struct flag flag_grant = {"grant", "ROLE:PATTERN",
                                       "A role on a pattern of names. May be repeated",
                                       .required = true, .repeats = true};
static const struct flag flag_expires = {
    "expires", "DURATION", .help = "Its lifetime, such as 30d. By default it never expires"};

static enum status add_grants(const struct invocation *in, json_t *request, struct error *err)
{
    SCOPED(strings) texts = {0};
    SCOPED(grants) grants = {0};

    invocation_values(in, &flag_grant, &texts);
    for (size_t i = 0; i < texts.count; i++) {
        if (grants_add(&grants, texts.items[i], err) != ST_OK) {
            return error_wrap(err, ST_INVALID, "--grant %s", texts.items[i]);
        }
    }
    json_object_set_new(request, "grants", grants_describe(&grants));
    return ST_OK;
}

static enum status create_token(struct invocation *in, struct error *err)
{
    const char *name = invocation_operand(in, 0);
    json_auto_t *request = json_object();
    json_auto_t *reply = NULL;
    enum status status = add_grants(in, request, err);

    doc_set_text(request, "name", name);
    doc_set_text(request, "expires_in", invocation_value(in, &flag_expires));
    if (status == ST_OK) {
        status = client_call(in->client, "POST", "/v1/tokens", request, &reply, err);
    }
    if (status != ST_OK) {
        return status;
    }
    if (invocation_has(in, &flag_json)) {
        output_add_json(&in->out, reply);
    } else {
        output_add_line(&in->out, "%s", doc_text(reply, "secret", ""));
    }
    if (output_flush(&in->out, err) != ST_OK) {
        return error_set(err, ST_FAILED,
                         "the token was made, but its secret could not be printed. Run `tfledger "
                         "token revoke %s`, and create it again",
                         name);
    }
    if (output_is_terminal()) {
        output_note("keep this secret now: it cannot be shown again");
    }
    return ST_OK;
}

const struct command command_token_create = {
    .name = "token create",
    .operands = "NAME",
    .summary = "Make a token, and print its secret once",
    .details = "ROLE is outputs, audit, read, plan, write, admin or agent. PATTERN is a state's "
               "name, or the start of names and then *, as in dev/* or acme/dev-*. The secret is "
               "printed alone on standard output. This command does not ask.",
    .example = "tfledger token create ci-dev --grant 'write:dev/*' --expires 30d",
    .flags = {&flag_grant, &flag_expires, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .names_token = true,
    .run = create_token,
};

static const struct column token_columns[] = {
    {"NAME", "name", .cell = cell_text},
    {"STATUS", "status", .cell = cell_text},
    {"EXPIRES", "expires", .cell = cell_time},
    {"CREATED", "time", .cell = cell_time},
    {"BY", "actor", .cell = cell_actor},
    {"GRANTS", "grants", .cell = cell_words},
    {0},
};

const struct command command_token_list = {
    .name = "token list",
    .summary = "List the tokens",
    .details = "Revoked ones are left out, and no secret is shown.",
    .example = "tfledger token list",
    .flags = {&flag_json},
    .groups = FOR_CLIENT,
    .listing = &(const struct listing){"tokens", "No tokens.", token_columns},
    .run = listing_run,
};

static const struct column login_columns[] = {
    {"NAME", "name", .cell = cell_text},
    {"PERSON", "actor", .cell = cell_actor},
    {"STATUS", "status", .cell = cell_text},
    {"EXPIRES", "expires", .cell = cell_time},
    {"FROM", "address", .cell = cell_text},
    {"DESCRIPTION", "description", .cell = cell_text},
    {0},
};

const struct command command_login_list = {
    .name = "login list",
    .summary = "List the tokens that `terraform login` made",
    .details = "An admin of * sees everybody's logins. Others see their own.",
    .example = "tfledger login list",
    .flags = {&flag_json},
    .groups = FOR_CLIENT,
    .listing = &(const struct listing){"logins", "No logins.", login_columns},
    .run = listing_run,
};

/* This does not ask, since a leaked token must be quick to revoke, and is easy to replace. */
static enum status revoke_named(struct invocation *in, struct error *err)
{
    const char *noun = in->command == &command_token_revoke ? "token" : "login";
    const char *name = invocation_operand(in, 0);
    json_auto_t *reply = NULL;

    if (caller_check_token_name(name, err) != ST_OK) {
        return ST_INVALID;
    }
    SCOPED_FREE char *path = mem_printf("/v1/%ss/%s", noun, name);
    client_path_add_query(&path, "reason", invocation_value(in, &flag_reason));
    enum status status = client_call(in->client, "DELETE", path, NULL, &reply, err);
    if (status == ST_OK) {
        change_report(in, reply, "The %s %s is revoked.", noun, name);
    }
    return status;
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
    .names_token = true,
    .run = revoke_named,
};

const struct command command_login_revoke = {
    .name = "login revoke",
    .operands = "NAME",
    .summary = "Revoke a token that `terraform login` made",
    .details = "Anybody may revoke their own login, and an admin of * may revoke anybody's. This "
               "command does not ask.",
    .example = "tfledger login revoke login-5f0c2a9d41e7b368 --reason 'lost laptop'",
    .flags = {&flag_reason, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .names_token = true,
    .run = revoke_named,
};
