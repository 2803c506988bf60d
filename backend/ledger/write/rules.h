/* The table of writes in docs/protocol.md, from the first row that needs the ledger. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/content.h"
#include "backend/ledger/lock/holder.h"

struct write_facts {
    const struct content *content;
    const char *lock_id; /* NULL if the write names none. */
    const struct entry *head;
    const struct holder *holder;
    bool require_lock;
    int64_t read_version; /* The version that the writer is known to have read, or 0. */
};

enum verdict {
    VERDICT_ACCEPT,
    VERDICT_REPEAT, /* The head is this write already. */
    VERDICT_REFUSE,
};

/* The one row that does not look at the lock, and so at `holder`. */
bool rules_is_resend(const struct write_facts *facts);

/* `why` is set for a refusal. */
enum verdict rules_judge(const struct write_facts *facts, struct error *why);
