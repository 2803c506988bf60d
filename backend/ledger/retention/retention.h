/* What pins, purges and prunes share. Each is an event, so the events journal puts them in one
 * order on all nodes, without a lock. Each carries the state's pins and how far it is pruned, and
 * is appended only once the removals of the one before are done. So the newest tells everything. */
#pragma once

#include "backend/ledger/internal.h"

struct retention {
    struct entry event; /* The newest of them; number 0 if there is none. */
    int64_t doubt;      /* A later event that is damaged, and may have been a pin; or 0. */
};

void retention_release(struct retention *retention);

/* As of the event `newest`. */
enum status retention_load(struct ledger *ledger, const struct name *name, int64_t newest,
                           struct retention *retention, struct error *err);
/* As of now. */
enum status retention_load_newest(struct ledger *ledger, const struct name *name,
                                  struct retention *retention, struct error *err);

bool retention_is_pinned(const struct retention *retention, int64_t version);
/* Up to this version, a prune has nothing left to take. */
int64_t retention_pruned_to(const struct retention *retention);

/* ST_DAMAGED: the pins are in doubt, so nothing may be removed. */
enum status retention_check_pins(const struct retention *retention, const struct name *name,
                                 struct error *err);

/* The start of the next such event's record. */
json_t *retention_record(const struct retention *retention, enum kind kind,
                         const struct actor *actor, const char *reason);

/* Removes the bodies that the event names, if any is left. */
enum status retention_finish(struct ledger *ledger, const struct name *name,
                             const struct retention *retention, struct error *err);

/* Gives the record of the next event; leaving `*fields` NULL appends nothing. Called again whenever
 * another writer was first. */
typedef enum status retention_maker(void *self, const struct retention *retention, json_t **fields,
                                    struct error *err);

/* Finishes the last event, appends the next, and finishes that. `number` is 0 if there is none. */
enum status retention_append(struct ledger *ledger, const struct name *name, retention_maker *make,
                             void *self, int64_t *number, struct error *err);
