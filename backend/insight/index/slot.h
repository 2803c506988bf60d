/* Where a node keeps its index: the first of a store's numbered files that no other node holds. */
#pragma once

#include "base/error.h"

/* Zeroed means none. */
struct slot {
    char *path; /* Of the database, which exists with mode 0600 and may be empty. */
    int lock_fd;
};

/* A database that was open when the machine went down is emptied, as its writes are not synced. */
enum status slot_claim(const char *folder, const char *store_id, struct slot *slot,
                       struct error *err);

/* These two are due after the database is closed. */
enum status slot_empty(const struct slot *slot, struct error *err);
void slot_release(struct slot *slot);

/* Removes the store's databases that no node holds. */
void slots_remove(const char *folder, const char *store_id);
