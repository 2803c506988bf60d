/* Sends `resources_dropped` when an operation has ended. No record marks that end, and a lock can
 * end on any node or by lapsing. So each node watches the lock of every operation that it has
 * written a version of, and the node that wrote the last version sends the message. */
#pragma once

#include "backend/insight/index.h"
#include "backend/monitor/webhooks.h"

/* All are borrowed. `budget` may be NULL. */
struct drop_watch_options {
    struct ledger *ledger;
    struct index *index;
    struct budget *budget;
    struct webhooks *webhooks;
    int64_t interval_ms;
};

struct drop_watch *drop_watch_new(const struct drop_watch_options *options);

/* Looks once more, at every version that was written so far. NULL is fine. */
void drop_watch_free(struct drop_watch *watch);
