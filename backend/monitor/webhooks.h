/* The settings' [webhook NAME] sections: which receiver is told of what. Safe from any thread. */
#pragma once

#include "backend/journal/kinds.h"
#include "backend/ledger/observe.h"
#include "base/log.h"
#include "lockd/watch.h"
#include "settings/settings.h"

struct webhooks;

/* Borrows both. `webhooks` becomes NULL if there is no such section.
 * ST_INVALID: the message names the line, and repeats no value. */
enum status webhooks_new(const struct settings *settings, const struct log *log,
                         struct webhooks **webhooks, struct error *err);

/* Takes a few seconds at most, and drops what is undelivered by then. NULL is fine. */
void webhooks_free(struct webhooks *webhooks);

/* Whether some receiver takes such events of that state. */
bool webhooks_want(const struct webhooks *webhooks, enum kind event, const char *state);

/* Takes over `notice`, which may be NULL, and queues it for each receiver that takes it. */
void webhooks_send(const struct webhooks *webhooks, json_t *notice);

/* `self` is the webhooks. Neither waits for a receiver. */
commit_listener webhooks_tell_commit;
stale_lock_listener webhooks_tell_stale_lock;

/* Adds their metrics. */
void webhooks_render(struct webhooks *webhooks, struct buf *out);
