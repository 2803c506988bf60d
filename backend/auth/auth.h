/* Who is calling. Safe from any thread. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

enum {
    ACTOR_SIZE = 256
};

struct caller {
    char actor[ACTOR_SIZE];
};

/* A NULL `admin_token` lets everybody in, as "anonymous". */
struct auth *auth_new(const char *admin_token);
void auth_free(struct auth *auth);

/* `authorization` is the header's value, or NULL.
 * ST_REFUSED: CAUSE_UNAUTHENTICATED. */
enum status auth_identify(struct auth *auth, const char *authorization, struct caller *caller,
                          struct error *err);

/* Adds a fresh secret. */
void auth_add_new_token(struct buf *out);
