/* Copies a resource or a module out of a state, as it is to be in another. It reads no store. */
#pragma once

#include "backend/tfstate/address.h"
#include "backend/tfstate/inventory.h"

struct readdress {
    struct split_state source;      /* Both in format 4, with inventories from inventory_read. */
    const struct inventory *target; /* Zeroed for no state. */
    const struct address *address;  /* In the source. */
    const struct address *as;       /* In the target. */
    struct secrets *secrets;        /* What messages hide. */
};

/* Whether what has the first address can get the second, whatever the states hold.
 * ST_REFUSED: CAUSE_BAD_REQUEST. */
enum status readdress_check(const struct address *address, const struct address *as,
                            struct error *err);

/* Whether `address` covers that item, and it is no output. */
bool readdress_covers(const struct address *address, const struct item *item);

/* Gives a state that has only the covered instances, with their new addresses, and that fits beside
 * what the target has. Dependencies and providers inside a module follow it to its new name, and
 * all else of an instance keeps its bytes. The caller releases both outputs, also after a failure.
 * ST_REFUSED: CAUSE_NOT_MOVABLE. Also fails as budget_reserve does. */
enum status readdress_copy(const struct readdress *request, struct body **copy,
                           struct inventory *inventory, struct error *err);
