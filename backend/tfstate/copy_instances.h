/* Copies instances from one state into another, and leaves every other byte of that alone. */
#pragma once

#include "backend/tfstate/address.h"
#include "backend/tfstate/inventory.h"

/* Gives `result` a body and an inventory: those of `head`, with the instances of `source` that
 * `address` covers. Nothing is removed. `head` and `source` must each have a body, and an inventory
 * from inventory_read. `source_name` is for messages, which hide `secrets`.
 * ST_REFUSED: CAUSE_NO_RESOURCE, or CAUSE_NOT_RESTORABLE. Also fails as budget_reserve does. */
enum status copy_instances(struct split_state head, struct split_state source,
                           const char *source_name, const struct address *address,
                           struct secrets *secrets, struct body **result,
                           struct inventory *result_inventory, struct error *err);
