/* The `backend "http"` block that ties a folder to a state. It has no credential. */
#pragma once

#include "backend/ledger/name.h"

/* For the caller to free. It is safe in an HCL string, whatever the name. */
char *backend_address(const char *url, const struct name *state);

/* Starts each line with `indent`. */
void backend_block_add(struct buf *out, const char *url, const struct name *state,
                       const char *indent);

/* Only the two lines that say where the state is locked. */
void backend_block_add_locks(struct buf *out, const char *url, const struct name *state,
                             const char *indent);
