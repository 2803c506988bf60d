/* The shell lines that point Terraform and OpenTofu at a state. */
#pragma once

#include "backend/ledger/name.h"
#include "base/http_client.h"
#include "settings/credential.h"

struct exports {
    const char *url;
    const struct name *state;
    const struct credential *credential;
    bool shows_token; /* Only for a terminal. Otherwise a line looks the token up. */
    bool locks_only;
};

/* Safe to `eval`, whatever the name. */
void exports_add(struct buf *out, const struct exports *exports);

/* Lines that read the files in `tls` into the clients' variables, so that no key is printed.
 * ST_INVALID: a file is not there. */
enum status exports_add_tls(struct buf *out, const struct http_client_options *tls,
                            struct error *err);
