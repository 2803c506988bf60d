/* The dependencies that a state records. A dependency names a resource as the configuration does,
 * without any key. */
#pragma once

#include "backend/tfstate/address.h"
#include "backend/tfstate/inventory.h"

/* Adds the resource's name to a set, which is an object. */
void dependency_name_add(json_t *names, const struct resource *resource);

/* Adds two sets of names: to `needed`, the resources outside `address` on which something in it
 * depends; and to `needing`, those outside it that depend on something in it. The state must be in
 * format 4. Fails as budget_reserve does. */
enum status dependencies_across(struct split_state state, const struct address *address,
                                json_t *needed, json_t *needing, struct error *err);
