/* What pins, purges and prunes share. Each is an event, so the events journal puts them in one
 * order on all nodes, without a lock. Each carries the state's pins and how far it is pruned, and
 * is appended only once the removals of the one before are done. So the newest tells everything. */
#pragma once

#include "backend/ledger/internal.h"

#define PIN_KIND "pin"
#define UNPIN_KIND "unpin"

struct upkeep {
    struct entry event; /* The newest of them; number 0 if there is none. */
    int64_t doubt;      /* A later event that is damaged, and may have been a pin; or 0. */
};

void upkeep_release(struct upkeep *upkeep);

/* As of the event `newest`. */
enum status upkeep_load(struct ledger *ledger, const struct name *name, int64_t newest,
                        struct upkeep *upkeep, struct error *err);
/* As of now. */
enum status upkeep_load_newest(struct ledger *ledger, const struct name *name,
                               struct upkeep *upkeep, struct error *err);

bool upkeep_is_pinned(const struct upkeep *upkeep, int64_t version);
/* Up to this version, a prune has nothing left to take. */
int64_t upkeep_pruned_to(const struct upkeep *upkeep);

/* ST_DAMAGED: the pins are in doubt, so nothing may be removed. */
enum status upkeep_check_pins(const struct upkeep *upkeep, const struct name *name,
                              struct error *err);

/* The start of the next such event's record. */
json_t *upkeep_record(const struct upkeep *upkeep, const char *kind, const struct actor *actor,
                      const char *reason);

/* Removes the bodies that the event names, if any is left. */
enum status upkeep_finish(struct ledger *ledger, const struct name *name,
                          const struct upkeep *upkeep, struct error *err);

/* Gives the record of the next event; leaving `*fields` NULL appends nothing. Called again whenever
 * another writer was first. */
typedef enum status upkeep_maker(void *self, const struct upkeep *upkeep, json_t **fields,
                                 struct error *err);

/* Finishes the last event, appends the next, and finishes that. `number` is as for event_append. */
enum status upkeep_append(struct ledger *ledger, const struct name *name, upkeep_maker *make,
                          void *self, int64_t *number, struct error *err);
