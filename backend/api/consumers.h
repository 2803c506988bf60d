/* The states that read another one, as far as the caller may see them. */
#pragma once

#include "backend/api/exchange.h"

/* Gives what consumers_find does for `name`, and `all_states`: whether the caller's grants let it
 * look into every state. */
enum status consumers_for_caller(struct exchange *exchange, const struct name *name, json_t **reply,
                                 struct error *err);

/* Of the route's state; or, on a route without one, of any place. */
handler consumers_list;
