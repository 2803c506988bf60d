/* The shell lines that set Terraform and OpenTofu up. All are safe to `eval`. */
#pragma once

#include "backend/ledger/name.h"
#include "base/http_client.h"
#include "settings/credential.h"

/* Points every folder with an empty backend block at that state. With a NULL `state`, the lines
 * unset those variables. */
void exports_add_addresses(struct buf *out, const char *url, const struct name *state);

/* Shows the token only to a terminal. Otherwise a line looks it up. */
void exports_add_credential(struct buf *out, const struct credential *credential);

/* Lines that read the files in `tls` into the clients' variables, so that no key is printed.
 * ST_INVALID: a file is not there. */
enum status exports_add_tls(struct buf *out, const struct http_client_options *tls,
                            struct error *err);
