/* Which refusals are writes of one client. A refused client raises its serial by one for each try,
 * and so does a push of its errored.tfstate. The arguments are events of any kind. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

/* Whether the later write may carry on from the earlier, by their records. */
bool try_may_follow(const struct entry *earlier, const struct entry *later);

/* Whether it does for sure, so that a decision on the later can end the earlier's wait. Without a
 * lock, that takes both contents, and is false if one cannot be read. */
bool try_surely_follows(struct ledger *ledger, const struct name *name, const struct entry *earlier,
                        const struct entry *later);

/* Whether the later write may be the errored.tfstate of the earlier, sent in any way. */
bool try_may_be_file_of(const struct entry *earlier, const struct entry *later);

/* Whether the write is an old file that `state push` sent under a lock. */
bool try_is_pushed_file(const struct entry *refusal);

/* Whether the write only sent back the version that it met. A first apply does that if another
 * saved first. Its later writes have that version's lineage and serial, but none of its content. */
enum status try_is_echo(struct ledger *ledger, const struct name *name, const struct entry *refusal,
                        bool *is_echo, struct error *err);
