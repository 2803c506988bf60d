/* The table of writes in docs/reference/protocol.md, from the first row that needs the ledger. Pure
 * functions of the writer, the content, the head and the lock. */
#pragma once

#include "backend/ledger/content.h"
#include "backend/ledger/write/writer.h"

struct write_facts {
    const struct writer *writer;
    const struct content *content;
    const struct entry *head;
    const struct holder *holder;
    bool require_lock;
};

enum verdict {
    VERDICT_ACCEPT,
    VERDICT_ADOPT,  /* The writer forces it past the refusal that `why` gives. */
    VERDICT_REPEAT, /* The head is this write already. */
    VERDICT_REFUSE,
};

/* The lock that the write names, or else the one that the writer is found to hold; or NULL. */
const char *rules_lock_id(const struct write_facts *facts);

/* Whether the write comes under a lock that no other client can pass for the holder of. */
bool rules_has_own_lock(const struct write_facts *facts);

/* The one row that does not look at the lock, and so at `holder`. */
bool rules_is_resend(const struct write_facts *facts);

/* `why` is set for a refusal. */
enum verdict rules_judge(const struct write_facts *facts, struct error *why);
