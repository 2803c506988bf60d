/* A visit is one command of a client that cannot name its lock. The server gives it an ID, which
 * comes back with each of its requests as `actor.visit`. That tells apart two jobs with one
 * credential. It is no secret, and grants nothing. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

struct visit {
    char text[64]; /* HEAD-UUID, where HEAD is the newest version's number when it began. */
};

enum status visit_begin(struct ledger *ledger, const struct name *name, struct visit *visit,
                        struct error *err);

/* HEAD, or -1 if `text` is no visit's. */
int64_t visit_head(const char *text);

/* Whether the record, or the lock, is of that actor, and of its visit if it has one. */
bool visit_made(const struct actor *actor, const json_t *record);

/* Adds the ID of the lock that the actor's visit has lately forced, if there is one. */
enum status visit_find_forced(struct ledger *ledger, const struct name *name,
                              const struct actor *actor, struct buf *lock_id, struct error *err);
