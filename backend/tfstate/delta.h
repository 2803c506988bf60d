/* The rule that says what was added, removed, changed and moved between two states. */
#pragma once

#include "backend/tfstate/inventory.h"

enum delta_action {
    DELTA_ADDED,
    DELTA_CHANGED,
    DELTA_REMOVED,
    DELTA_MOVED,
    DELTA_ACTIONS
};

struct delta_row {
    enum delta_action action;
    const struct item *before; /* NULL if added. */
    const struct item *after;  /* NULL if removed. */
};

struct delta {
    struct delta_row *rows; /* In the order of their addresses; a move stands at its new one. */
    size_t count;
    /* `+3 ~1 -0` is counts[ITEM_MANAGED]. A move counts only as a move, even if more changed. */
    int64_t counts[ITEM_KINDS][DELTA_ACTIONS];
};

void delta_release(struct delta *delta);

/* An address on both sides has changed if its fingerprint or its provider differs. A managed
 * instance has moved if it left one address and came to another with the same type and provider,
 * and either the same fingerprint or an id that no other of its type has. The rows point into the
 * inventories. */
void delta_between(const struct inventory *before, const struct inventory *after,
                   struct delta *delta);

/* The sum of item_row_bytes over the rows' items, with both of a move's. */
size_t delta_rows_bytes(const struct delta *delta);

/* The row's item as it is now, or as it last was. */
const struct item *delta_item(const struct delta_row *row);

/* "added", "changed", "removed" or "moved". */
const char *delta_action_name(enum delta_action action);
