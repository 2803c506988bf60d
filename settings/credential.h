/* The token that a server demands or a command presents, and where it came from. */
#pragma once

#include "base/buf.h"
#include "settings/settings.h"

struct credential {
    char *token;  /* NULL: there is none. Never empty. */
    char *origin; /* For messages: a variable's name, or a file's path. */
    char *lookup; /* A shell expression that gives the token. NULL for one in the settings file. */
    bool just_made; /* By this call, and saved in `origin`. */
};

void credential_release(struct credential *credential);

/* `admin_token`, or else the token file, which is made by `add_secret` if it is missing. Only
 * `no_auth` leaves the server without a token. */
enum status credential_for_server(const struct settings *settings,
                                  void (*add_secret)(struct buf *out),
                                  struct credential *credential, struct error *err);

/* `token`, `admin_token`, or else the token file. The default file is read only for a loopback
 * `url`, so that this machine's admin token is not handed to another; and not with a client
 * certificate, which a token would override. */
enum status credential_for_client(const struct settings *settings, struct credential *credential,
                                  struct error *err);
