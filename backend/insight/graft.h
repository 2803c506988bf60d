/* Copies instances from one state into another, and leaves every other byte of that alone. */
#pragma once

#include "backend/insight/side.h"
#include "backend/tfstate/address.h"

/* Gives `result` a body and an inventory: those of `head`, with the instances of `source` that
 * `address` covers. Nothing is removed. Both sides must be split, and have a body.
 * ST_REFUSED: CAUSE_NO_RESOURCE, or CAUSE_NOT_RESTORABLE. */
enum status graft(const struct side *head, const struct side *source, const struct address *address,
                  struct side *result, struct error *err);
