/* The checked, compressed bodies of the states' newest versions. */
#pragma once

#include "backend/ledger/internal.h"

/* The body of `head`, which the store has just confirmed as the newest version; or NULL. No other
 * version may be asked for, since any other may have been purged. */
struct body *head_cache_get(struct ledger *ledger, const struct name *name,
                            const struct entry *head);

void head_cache_put(struct ledger *ledger, const struct name *name, struct body *body);
