#include "backend/ledger/head_cache.h"

#include "base/cache.h"

static void *share(void *body)
{
    return body_share(body);
}

static void release(void *body)
{
    body_free(body);
}

struct body *head_cache_get(struct ledger *ledger, const struct name *name,
                            const struct entry *head)
{
    struct body *body = cache_get_shared(ledger->head_bodies, name->text);

    /* The record's digest decides, so it does not matter which version the body came from. */
    if (body != NULL && !entry_matches(head, body)) {
        body_free(body);
        return NULL;
    }
    return body;
}

void head_cache_put(struct ledger *ledger, const struct name *name, struct body *body)
{
    static const struct cache_kind bodies = {share, release};

    cache_put_shared(ledger->head_bodies, name->text, &bodies, body, body->storage.capacity);
}
