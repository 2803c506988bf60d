/* Parses only those instances of two states on which their comparison turns. */
#pragma once

#include "backend/tfstate/inventory.h"

struct outline {
    struct body *body;           /* NULL for no state. */
    struct inventory *inventory; /* From inventory_outline. */
};

/* delta_between then gives what it would for whole inventories. */
void outlines_refine(struct outline before, struct outline after);
