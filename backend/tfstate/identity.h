/* The one rule for when two instances stand for the same real object. */
#pragma once

#include "backend/tfstate/inventory.h"
#include "base/json/tree.h"

/* Whether an id tells objects apart. Some providers give them all the same. */
bool identity_id_is_distinct(const char *id);

/* Sets the item's `scope` and `id_reach`, once it has its id, ARN and name. */
void identity_describe(struct item *item, const struct tree_node *attributes);

/* Gives a digest that two instances share only if they are the same object. False for a data
 * source, and where the state does not say enough. With `across_states` it must say more, since two
 * states may use one provider with different accounts. */
bool identity_of(const struct item *item, bool across_states, struct sha256_hex *identity);
