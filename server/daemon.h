/* The life of a server process. */
#pragma once

#include "settings/credential.h"

/* Tells whoever started the server how to reach it at `url`. */
typedef enum status daemon_welcome(const char *url, const struct credential *credential,
                                   bool locks_only, struct error *err);

/* Serves until SIGTERM or SIGINT, and then finishes the requests in flight. SIGHUP reloads the
 * certificates and the OIDC rules. */
enum status daemon_run(const struct settings *settings, bool locks_only,
                       daemon_welcome *print_welcome, struct error *err);
