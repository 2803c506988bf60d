/* A change to two states. It holds both locks, and first records its intent in a version of one or
 * both. While a state's head has the intent, the state refuses clients, which every node learns
 * from the head that it reads anyway. A later version without the intent opens the state again. If
 * the node that began the change dies, any node that meets the intent finishes it. */
#pragma once

#include "backend/ledger/lock/locking.h"
#include "backend/ledger/records/version.h"

/* The two states of a change, under the server's locks. */
struct state_pair {
    struct ledger *ledger;
    struct name from_name;
    struct name to_name;
    struct server_lock from; /* Whoever appends a version keeps `head` up to date. */
    struct server_lock to;
};

/* Takes both locks in the order of the names, and reads both heads. It does not look at them.
 * ST_INVALID: the names are the same. ST_REFUSED: CAUSE_LOCKED. */
enum status state_pair_lock(struct state_pair *pair, struct ledger *ledger, const struct name *from,
                            const struct name *to, const struct actor *actor, enum kind kind,
                            struct error *err);
/* Also due after a failed state_pair_lock. */
void state_pair_release(struct state_pair *pair);

/* Takes a change from wherever it has got to, as the two heads show, to its end. The intent may be
 * in one head only, and then the other state has been open to clients meanwhile. */
typedef enum status intent_finisher(void *self, struct state_pair *pair,
                                    const struct intent *intent, struct error *err);

/* Before any other call: adds a row to the ledger's table of finishers. */
void ledger_use_finisher(struct ledger *ledger, enum kind kind, intent_finisher *finish,
                         void *self);

/* Carries out a new change, whose finisher also records the intent. The store's format is raised
 * first, since an earlier release would pass the intent over. */
enum status intent_perform(struct state_pair *pair, const struct intent *intent, struct error *err);

/* As head_check_open refuses an unfinished change, but also for the old name of a rename, whose
 * head has the intent for good. That takes a look at the other state. ST_REFUSED: CAUSE_UNFINISHED.
 */
enum status intent_check_finished(struct ledger *ledger, const struct entry *head,
                                  struct error *err);

/* Finishes the change that the state's head shows, if there is one. The caller holds neither lock.
 * ST_REFUSED: CAUSE_LOCKED, as while another node is at it. */
enum status intent_finish(struct ledger *ledger, const struct name *name, struct error *err);
