#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/exports.h"
#include "cli/output/output.h"

static enum status run(struct invocation *in, struct error *err)
{
    SCOPED(buf) url = {0};
    SCOPED(credential) credential = {0};
    struct http_client_options tls = {0};
    bool shows_token = output_is_terminal();
    enum status status = client_add_url(&url, &in->settings, err);

    if (status == ST_OK) {
        status = credential_for_client(&in->settings, &credential, err);
    }
    if (status == ST_OK && span_starts_with(buf_span(&url), "https://")) {
        status = client_tls_files(&in->settings, &tls, err);
    }
    if (status == ST_OK) {
        status = exports_add_tls(&in->out, &tls, err);
    }
    if (status != ST_OK) {
        return status;
    }
    if (credential.token == NULL && tls.cert_file == NULL) {
        output_note("there is no token, so TF_HTTP_PASSWORD is not set; unless the server runs "
                    "with --no-auth, set TFLEDGER_TOKEN or pass --token-file");
    } else if (credential.token != NULL && credential.lookup == NULL && !shows_token) {
        output_note("TF_HTTP_PASSWORD is not set, since a shell cannot look the token up in %s; "
                    "set TFLEDGER_TOKEN or pass --token-file",
                    credential.origin);
    }
    exports_add(&in->out, &(struct exports){url.data, &in->state, &credential, shows_token, false});
    return ST_OK;
}

const struct command command_env = {
    .name = "env",
    .operands = "NAME",
    .summary = "Print the exports that point a client at a state",
    .details = "With them, an empty `backend \"http\" {}` block is enough, and no password goes "
               "into a .tf file. The token itself is printed only to a terminal.",
    .example = "eval \"$(tfledger env prod/network)\"",
    .groups = FOR_CLIENT,
    .names_state = true,
    .run = run,
};
