/* Parses only those instances of two states on which their comparison turns. */
#pragma once

#include "backend/tfstate/inventory.h"

/* Takes inventories from inventory_outline. delta_between then gives what it would for whole ones.
 Fails as budget_reserve does. */
enum status outlines_refine(struct split_state before, struct split_state after, struct error *err);
