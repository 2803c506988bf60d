/* A refused client raises its serial and writes again, so the serial cannot show that it has read
 * the head. An actor is suspect on a state for a day after a write of its was refused as stale or
 * unlocked, or its lock was broken, whatever is decided meanwhile. */
#pragma once

#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"
#include "backend/ledger/write/writer.h"

#define SUSPICION_MS (24 * 3600 * INT64_C(1000))

/* What the state's events of the last day say of a writer, or of its client session if it has one.
 * Zeroed if they say nothing. */
struct suspicion {
    /* Its broken locks and refused writes, newest first. Of one client's successive refusals at one
     * head, only the first is here. */
    struct entry *events;
    size_t count;
    struct entry last_refusal; /* The newest that was not for a fault of the server's. */
    bool lost_lock; /* A lock of its was broken: the one that it names, if it names one. */
};

void suspicion_release(struct suspicion *suspicion);

enum status suspicion_load(struct ledger *ledger, const struct name *name,
                           const struct writer *writer, struct suspicion *suspicion,
                           struct error *err);

/* Whether the event is a write that was refused for a fault of the server's. */
bool suspicion_is_fault(const struct entry *event);

/* The last version that the client behind `event` can have read or written: a broken lock's last
 * version, or the newest whose serial is below a refused write's. 0 if there is none. */
enum status suspicion_find_base(struct ledger *ledger, const struct name *name,
                                const struct entry *event, int64_t head, int64_t *base,
                                struct error *err);

/* Whether the entry was written within SUSPICION_MS. */
bool suspicion_covers(const struct ledger *ledger, const struct entry *entry);
