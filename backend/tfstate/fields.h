/* What the members of an instance or an output mean, and which of them count. */
#pragma once

#include "base/json/tree.h"

/* The form in which a member of an instance or output is compared. It is empty for one that is
 * part of the address, or that says no more than its absence would, as newer clients write them.
 * The lists that are sets are sorted. */
void field_add_canonical(struct buf *out, const struct tree_node *field);

/* The object that holds them, in any format; or NULL. */
const struct tree_node *instance_attributes(const struct tree_node *instance);

/* Whether it is missing, null, false, 0 or empty. */
bool node_is_blank(const struct tree_node *node);
