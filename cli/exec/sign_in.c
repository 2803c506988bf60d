#include "cli/exec/sign_in.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/exec/cloud_token.h"
#include "cli/exec/github_jwt.h"
#include "cli/output/output.h"

enum {
    PEM_MAX_BYTES = 127 * 1024
};

void sign_in_release(struct sign_in *sign_in)
{
    credential_release(&sign_in->credential);
}

static const char *cloud_host(const struct target *target)
{
    return target->server + strlen("https://");
}

static void find_clients_own(const struct backend *backend, const struct target *target,
                             struct credential *credential)
{
    const char *in_block =
        backend_setting(backend->config, target->is_cloud ? "token" : "password", NULL);

    if (in_block != NULL) {
        credential->token = mem_strdup(in_block);
        credential->origin = mem_strdup("the backend's settings");
    } else if (target->is_cloud) {
        cloud_token_find(cloud_host(target), credential);
    } else if (variable_value("TF_HTTP_PASSWORD") != NULL) {
        credential->token = mem_strdup(variable_value("TF_HTTP_PASSWORD"));
        credential->origin = mem_strdup("TF_HTTP_PASSWORD");
    }
}

static enum status refuse_other_server(const struct settings *settings, const char *other,
                                       struct error *err)
{
    return error_refuse(err, CAUSE_FORBIDDEN,
                        "this folder's backend names the server %s, but your credential is for "
                        "%s, so nothing was sent. If the folder is right, set TFLEDGER_URL to its "
                        "server",
                        other, settings->url.text);
}

enum status sign_in_init(struct sign_in *sign_in, const struct settings *settings,
                         const struct backend *backend, const struct target *target,
                         const char *audience, struct error *err)
{
    struct credential *credential = &sign_in->credential;
    SCOPED(buf) url = {0};

    if (client_add_url(&url, settings, err) != ST_OK ||
        client_tls_files(settings, &sign_in->tls, err) != ST_OK) {
        return ST_INVALID;
    }
    find_clients_own(backend, target, credential);
    if (credential->token != NULL && !text_is_plain(span_of(credential->token))) {
        return error_set(err, ST_INVALID, "the token in %s must be one line of plain text",
                         credential->origin);
    }
    /* The client would send its own credential wherever the folder says, also without exec. */
    if (credential->token != NULL && sign_in->tls.cert_file == NULL) {
        return settings->url.source == SOURCE_DEFAULT || target_is_on(target, url.data)
                   ? ST_OK
                   : refuse_other_server(settings, target->server, err);
    }
    const char *other = target_other_server(target, url.data);
    if (other != NULL) {
        return refuse_other_server(settings, other, err);
    }
    enum status status =
        credential->token == NULL ? credential_for_client(settings, credential, err) : ST_OK;
    if (status == ST_OK && credential->token == NULL && sign_in->tls.cert_file == NULL) {
        status = github_jwt_request(audience != NULL ? audience : url.data, sign_in->tls.ca_file,
                                    credential, err);
    }
    return status;
}

static enum status export_file(const char *variable, const char *path, struct error *err)
{
    SCOPED(buf) text = {0};
    enum status status = path != NULL ? file_read(path, PEM_MAX_BYTES, &text, err) : ST_OK;

    if (status == ST_OK && path != NULL) {
        setenv(variable, buf_text(&text), true);
    }
    return status;
}

static void add_bearer(const struct sign_in *sign_in, const struct context *context,
                       struct buf *bearer)
{
    const char *token = sign_in->credential.token;

    context_add_bearer(context, token != NULL ? token : "", bearer);
}

enum status sign_in_export(const struct sign_in *sign_in, const struct backend *backend,
                           const struct target *target, const struct context *context,
                           struct error *err)
{
    const char *carrier = target->is_cloud ? "token" : "username";
    SCOPED(buf) text = {0};

    if (backend_setting(backend->config, carrier, NULL) != NULL) {
        output_note("warning: the backend sets `%s`, so the client cannot send its context, and "
                    "its lock gets no heartbeat. Remove that setting",
                    carrier);
    }
    if (target->is_cloud) {
        add_bearer(sign_in, context, &text);
        cloud_token_export(cloud_host(target), text.data);
        return ST_OK;
    }
    context_add_query(context, &text);
    setenv("TF_HTTP_USERNAME", buf_text(&text), true);
    if (sign_in->credential.token != NULL) {
        setenv("TF_HTTP_PASSWORD", sign_in->credential.token, true);
    }
    enum status status = export_file("TF_HTTP_CLIENT_CERTIFICATE_PEM", sign_in->tls.cert_file, err);
    return status == ST_OK
               ? export_file("TF_HTTP_CLIENT_PRIVATE_KEY_PEM", sign_in->tls.key_file, err)
               : status;
}

struct client *sign_in_client(const struct sign_in *sign_in, const struct target *target,
                              const struct context *context, int64_t silence_ms)
{
    struct http_client_options options = sign_in->tls;
    SCOPED(buf) bearer = {0};

    options.silence_timeout_ms = silence_ms;
    add_bearer(sign_in, context, &bearer);
    return client_new(target->server, &options, &sign_in->credential, bearer.data);
}
