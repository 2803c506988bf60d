/* What the settings ask of the HTTP server: where it listens, TLS, proxies and limits. */
#pragma once

#include "backend/http/server.h"
#include "base/log.h"
#include "settings/settings.h"

struct transport {
    const struct settings *settings;
    struct http_options options;
};

/* Reads the certificates, and binds nothing. Borrows `settings`. Fails with ST_INVALID. */
enum status transport_init(struct transport *transport, const struct settings *settings,
                           struct error *err);
void transport_release(struct transport *transport);

/* As http_server_start. The refusal of an address names the setting that decides it. */
enum status transport_start(const struct transport *transport, struct http_app app,
                            struct http_server **server, struct error *err);

/* Reads the certificates again, and logs how that went. */
void transport_reload(const struct transport *transport, const struct log *log);
