/* The credential that exec and its client share, and how the client gets it. */
#pragma once

#include "backend/ledger/records/context.h"
#include "base/http_client.h"
#include "cli/exec/target.h"
#include "settings/credential.h"

struct sign_in {
    struct credential credential;   /* Without a token if there is none. */
    struct http_client_options tls; /* Borrows from the settings. */
};

/* Takes the credential that the client has already; or else tfledger's own, or a JWT from GitHub
 * Actions, which are only for the server in the `url` setting. `audience` may be NULL.
 * ST_REFUSED: the folder would send the credential to another server. */
enum status sign_in_init(struct sign_in *sign_in, const struct settings *settings,
                         const struct backend *backend, const struct target *target,
                         const char *audience, struct error *err);
void sign_in_release(struct sign_in *sign_in);

/* Puts the credential and the context into the variables that the client reads. */
enum status sign_in_export(const struct sign_in *sign_in, const struct backend *backend,
                           const struct target *target, const struct context *context,
                           struct error *err);

/* A client of the target's server that sends both too, and gives up after that much silence. */
struct client *sign_in_client(const struct sign_in *sign_in, const struct target *target,
                              const struct context *context, int64_t silence_ms);
