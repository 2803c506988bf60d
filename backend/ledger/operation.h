/* Groups a state's versions into operations, by the rule of versions_share_operation. Only records
 * are read. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

/* A version whose record is damaged belongs to the operation on both sides of it, or else is an
 * operation of its own. The entries have only their number and record. */
struct operation {
    int64_t first;
    const struct entry *last;
    /* The nearest earlier version with a sound record, if there is one. Number 0 before version 1.
     */
    const struct entry *before;
    bool borders_damage; /* The record just before or just after it is damaged. */
    bool under_way;      /* Its lock is still held, so more versions may follow. */
    bool lock_unknown;   /* The lock service did not say whether it is under way. */
};

struct operations {
    struct operation *items; /* Newest first. */
    size_t count;
    struct entry *records;
    size_t record_count;
};

void operations_release(struct operations *operations);

/* Finds the whole of each operation that one of `versions` belongs to. Those are consecutive, with
 * the newest first, and `head` is the number of the current version. */
enum status operations_find(struct ledger *ledger, const struct name *name, int64_t head,
                            const struct entry *versions, size_t count,
                            struct operations *operations, struct error *err);

/* The same for one version, which it reads. Refused as ledger_version is. */
enum status operations_find_one(struct ledger *ledger, const struct name *name, int64_t number,
                                struct operations *operations, struct error *err);

/* The operation of one of the versions that were given. */
const struct operation *operation_of(const struct operations *operations, int64_t number);

/* Whether the state's lock has this ID, which may be NULL. It waits out no failure. */
enum status operation_holds_lock(struct ledger *ledger, const struct name *name,
                                 const char *lock_id, bool *holds, struct error *err);
