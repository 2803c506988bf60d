#include "server/transport.h"

#include "base/text.h"

static enum status check_tls_settings(const struct settings *settings, bool needs_certificate,
                                      struct error *err)
{
    if ((settings->tls_cert.text == NULL) != (settings->tls_key.text == NULL)) {
        return error_set(err, ST_INVALID, "--tls-cert and --tls-key go together. Give both");
    }
    if (settings->tls_client_ca.text != NULL && settings->tls_cert.text == NULL) {
        return error_set(err, ST_INVALID, "tls_client_ca needs TLS. Give --tls-cert and --tls-key");
    }
    if (needs_certificate && settings->tls_client_ca.text == NULL) {
        return error_set(err, ST_INVALID,
                         "tls_client_auth = required needs an authority. Give --tls-client-ca");
    }
    return ST_OK;
}

enum status transport_init(struct transport *transport, const struct settings *settings,
                           struct error *err)
{
    struct http_options *options = &transport->options;
    struct tls_files files = {settings->tls_cert.text, settings->tls_key.text,
                              settings->tls_client_ca.text};

    transport->settings = settings;
    *options = (struct http_options){
        .listen = settings->listen.text,
        .loopback_only =
            settings->no_auth.on || (files.cert == NULL && !settings->allow_plain_http.on),
        .connections_max = (size_t)settings->max_connections.number,
        .request_timeout_ms = settings->request_timeout.number,
        .idle_timeout_ms = settings->idle_timeout.number,
        .needs_certificate = text_equals(settings->tls_client_auth.text, "required"),
    };
    if (proxies_parse(settings->trusted_proxies.text, &options->proxies, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "trusted_proxies");
    }
    enum status status = check_tls_settings(settings, options->needs_certificate, err);
    return status == ST_OK && files.cert != NULL ? tls_open(&files, &options->tls, err) : status;
}

void transport_release(struct transport *transport)
{
    tls_free(transport->options.tls);
    proxies_release(&transport->options.proxies);
    *transport = (struct transport){0};
}

enum status transport_start(const struct transport *transport, struct http_app app,
                            struct http_server **server, struct error *err)
{
    enum status status = http_server_start(&transport->options, app, server, err);

    if (status != ST_REFUSED) {
        return status;
    }
    if (transport->settings->no_auth.on) {
        error_append(err, " (no_auth allows only loopback)");
    } else {
        error_append(err, ", so tokens and states would cross the network in clear. Give "
                          "--tls-cert and --tls-key, or set allow_plain_http "
                          "(--allow-plain-http) if a proxy or the network encrypts them");
    }
    return ST_INVALID;
}

void transport_reload(const struct transport *transport, const struct log *log)
{
    struct error err;

    if (transport->options.tls == NULL) {
        log_message(log, LOG_LEVEL_INFO, "tls_not_reloaded", "this server has no certificate");
    } else if (tls_reload(transport->options.tls, &err) == ST_OK) {
        log_message(log, LOG_LEVEL_INFO, "tls_reloaded", "new connections get %s",
                    transport->settings->tls_cert.text);
    } else {
        log_message(log, LOG_LEVEL_ERROR, "tls_reload_failed",
                    "%s. The certificates from before stay in use", err.message);
    }
}
