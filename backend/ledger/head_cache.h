/* The checked, compressed bodies of the states' newest versions. */
#pragma once

#include "backend/ledger/internal.h"

/* The body of `head`, which the store has just confirmed as the newest version; or NULL. No other
 * version may be asked for, since any other may have been purged. */
struct body *head_cache_get(struct ledger *ledger, const struct name *name,
                            const struct entry *head);

/* Whichever body is kept for the name, unconfirmed; or NULL. */
struct body *head_cache_peek(struct ledger *ledger, const struct name *name);

void head_cache_put(struct ledger *ledger, const struct name *name, struct body *body);

/* Notes that this node has committed `version` after `previous`. Both stay in memory for a while,
 * for head_cache_recent. */
void head_cache_advance(struct ledger *ledger, const struct name *name,
                        const struct entry *previous, const struct entry *version,
                        struct body *body);

/* Fills the record of `version`, and gives its body; or NULL. It may have been purged since. */
struct body *head_cache_recent(struct ledger *ledger, const struct name *name, int64_t number,
                               struct entry *version);
