/* What the members of an instance or an output mean: which count, and which are marked. */
#pragma once

#include "base/json/tree.h"

/* The form in which a member of an instance or output is compared. It is empty for one that is
 * part of the address, or that says no more than its absence would, as newer clients write them.
 * The lists that are sets are sorted. */
void field_add_canonical(struct buf *out, const struct tree_node *field);

/* The object that holds them, in any format; or NULL. */
const struct tree_node *instance_attributes(const struct tree_node *instance);

/* The paths of an instance's "sensitive_attributes" that lead to or through some value. */
struct marks {
    const struct tree_node **paths;
    size_t count;
    size_t depth; /* How many steps of each have been taken. */
    bool whole;   /* The value is marked, with all that it holds. */
};

void marks_release(struct marks *marks);

/* Adds those of an instance, or NULL, to the marks of "attributes". A mark that cannot be read
 * covers all that it might. */
void marks_add(struct marks *marks, const struct tree_node *instance);

/* The marks of a member, or of an element given by its index in decimal. */
struct marks marks_step(const struct marks *marks, struct span step);

/* Whether it or something in it is marked. */
bool marks_any(const struct marks *marks);
