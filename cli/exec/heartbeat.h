/* Sends the heartbeats for a client's lock from a helper process, and notices if it is lost. */
#pragma once

#include "backend/ledger/lock/locking.h"
#include "cli/client/client.h"

/* In memory that the helper shares. */
struct heartbeats {
    pid_t helper;
    char lock_id[LOCK_ID_MAX_BYTES + 1]; /* The last that the client was seen to hold, or empty. */
    char loss[ERROR_MESSAGE_SIZE];       /* How it was lost, once `is_lost` is set. */
    _Atomic bool is_lost;
};

/* `client` must be unused, since its connections become the helper's. With `locks_once`, the
 * command ends when it unlocks, so a lock that stays away was lost. */
enum status heartbeats_start(struct heartbeats **heartbeats, struct client *client,
                             const struct name *name, bool locks_once, struct error *err);
void heartbeats_stop(struct heartbeats *heartbeats);
/* NULL is fine. */
void heartbeats_free(struct heartbeats *heartbeats);
