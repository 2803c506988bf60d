#include "backend/ledger/head_cache.h"

#include <inttypes.h>

#include "base/cache.h"

static void *share_body(void *body)
{
    return body_share(body);
}

static void release_body(void *body)
{
    body_free(body);
}

static const struct cache_kind bodies = {share_body, release_body};

struct body *head_cache_peek(struct ledger *ledger, const struct name *name)
{
    return cache_get_shared(ledger->head_bodies, name->text);
}

struct body *head_cache_get(struct ledger *ledger, const struct name *name,
                            const struct entry *head)
{
    struct body *body = head_cache_peek(ledger, name);

    /* The record's digest decides, so it does not matter which version the body came from. */
    if (body != NULL && !entry_matches(head, body)) {
        body_free(body);
        return NULL;
    }
    return body;
}

void head_cache_put(struct ledger *ledger, const struct name *name, struct body *body)
{
    cache_put_shared(ledger->head_bodies, name->text, &bodies, body, body->storage.capacity);
}

static char *recent_key(const char *part, const struct name *name, int64_t number)
{
    return mem_printf("%s %" PRId64 " %s", part, number, name->text);
}

static void put_recent(struct ledger *ledger, const struct name *name, const struct entry *version,
                       struct body *body)
{
    SCOPED_FREE char *body_key = recent_key("body", name, version->number);
    SCOPED_FREE char *header_key = recent_key("header", name, version->number);

    cache_put_shared(ledger->recent, body_key, &bodies, body, body->storage.capacity);
    cache_put(ledger->recent, header_key, buf_span(&version->header));
}

void head_cache_advance(struct ledger *ledger, const struct name *name,
                        const struct entry *previous, const struct entry *version,
                        struct body *body)
{
    SCOPED_BODY *replaced = head_cache_get(ledger, name, previous);

    if (replaced != NULL) {
        put_recent(ledger, name, previous, replaced);
    }
    put_recent(ledger, name, version, body);
    head_cache_put(ledger, name, body);
}

struct body *head_cache_recent(struct ledger *ledger, const struct name *name, int64_t number,
                               struct entry *version)
{
    SCOPED_FREE char *body_key = recent_key("body", name, number);
    SCOPED_FREE char *header_key = recent_key("header", name, number);
    SCOPED(buf) header = {0};
    struct body *body = cache_get(ledger->recent, header_key, &header)
                            ? cache_get_shared(ledger->recent, body_key)
                            : NULL;

    if (body != NULL) {
        entry_decode(versions_of(name).text, number, buf_span(&header), version);
    }
    return body;
}
