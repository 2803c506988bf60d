/* The server and the state that a backend names. */
#pragma once

#include "backend/ledger/name.h"
#include "cli/exec/backend.h"

struct target {
    bool is_cloud;
    char *server;     /* Its URL, without a final slash. */
    struct name name; /* Empty while a folder with several workspaces has selected none. */
    /* Every server to which the client will send its credential, with `server` first. */
    struct strings recipients;
};

/* ST_ABSENT: the backend is of a kind that tfledger does not serve.
 * ST_INVALID: its address is missing, cannot be known, or is no state's. */
enum status target_find(struct target *target, const struct backend *backend, struct error *err);
void target_release(struct target *target);

/* The first recipient that is not the server at `url`, or NULL. */
const char *target_other_server(const struct target *target, const char *url);
bool target_is_on(const struct target *target, const char *url);
