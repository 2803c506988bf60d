#include <unistd.h>

#include "cli/client/client.h"
#include "cli/command.h"
#include "cli/output/exports.h"
#include "cli/output/output.h"

static enum status run_env(struct invocation *in, struct error *err)
{
    SCOPED(buf) url = {0};
    SCOPED(credential) credential = {0};
    struct http_client_options tls = {0};
    bool has_name = invocation_operand(in, 0) != NULL;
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
    } else if (credential.token != NULL && credential.lookup == NULL && !output_is_terminal()) {
        output_note("TF_HTTP_PASSWORD is not set, since a shell cannot look the token up in %s; "
                    "set TFLEDGER_TOKEN or pass --token-file",
                    credential.origin);
    }
    if (has_name && isatty(STDERR_FILENO) == 1) {
        output_note("warning: in this shell, every folder with an empty backend block now uses %s. "
                    "To tie one folder to it, run: tfledger backend %s > backend.tf",
                    in->state.text, name_as_word(&in->state).text);
    }
    exports_add_addresses(&in->out, url.data, has_name ? &in->state : NULL);
    exports_add_credential(&in->out, &credential);
    return ST_OK;
}

const struct command command_env = {
    .name = "env",
    .operands = "[NAME]",
    .summary = "Print the exports that give a client its token",
    .details = "With these exports, no password goes into a .tf file. They also name any TLS "
               "files. The token itself is printed only to a terminal. NAME is for a CI job with "
               "one stack: it also exports that state's addresses, which every empty backend block "
               "in that shell then uses. Without NAME, those variables are unset.",
    .example = "eval \"$(tfledger env)\"",
    .groups = FOR_CLIENT,
    .opens_no_client = true,
    .run = run_env,
};
