/* Tells a caller that its role may hide a part of a list. That follows from its grants alone, so it
 * says nothing of what the store has. */
#pragma once

#include "backend/api/exchange.h"

/* Adds a warning to the first page of such a list. */
void hidden_warn(struct exchange *exchange);
