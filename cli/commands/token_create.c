#include "backend/auth/grant.h"
#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/output.h"

static const struct flag flag_grant = {"grant", "ROLE:PATTERN", "What it may do; may be repeated",
                                       .required = true, .repeats = true};
static const struct flag flag_expires = {"expires", "DURATION",
                                         .help = "Its lifetime, such as 30d; else it has no end"};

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

static enum status run(struct invocation *in, struct error *err)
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
    .details =
        "ROLE is outputs, audit, read, plan, write, admin or agent. PATTERN is a state's name, "
        "or how names start and then *, as in dev/* or acme/dev-*. This command does not ask.",
    .example = "tfledger token create ci-dev --grant 'write:dev/*' --expires 30d",
    .flags = {&flag_grant, &flag_expires, &flag_yes, &flag_json},
    .groups = FOR_CLIENT,
    .calls_server = true,
    .run = run,
};
