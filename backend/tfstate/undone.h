/* Whether a write takes back what was done to a state after the version that its writer read. */
#pragma once

#include "backend/journal/body.h"
#include "base/error.h"

/* NULL stands for a state with nothing in it. */
struct undone_states {
    struct body *base; /* The last version that the writer is known to have read. */
    struct body *head;
    struct body *refused; /* An earlier write of its. NULL if there is none. */
    struct body *write;
};

/* Counts the managed instances that the head has otherwise than the base, and that the write has as
 * the base or the refused write had them, and not as the head has. To lack an instance is one way
 * to have it. Fails as inventory_read does. */
enum status undone_count(struct undone_states states, size_t *count, struct error *err);
