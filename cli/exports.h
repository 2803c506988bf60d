/* The shell lines that point Terraform and OpenTofu at a state. */
#pragma once

#include "backend/ledger/name.h"
#include "cli/credential.h"

struct exports {
    const char *url;
    const struct name *state;
    const struct credential *credential;
    bool shows_token; /* Only for a terminal. Otherwise a line looks the token up. */
    bool locks_only;
};

/* Safe to `eval`, whatever the name. */
void exports_add(struct buf *out, const struct exports *exports);
