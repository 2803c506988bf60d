/* A node's copy of a journal's tokens, and how fresh it is. Safe from any thread. Callers that need
 * the store at the same time share one request. */
#pragma once

#include "backend/auth/token_table.h"
#include "backend/journal/journal.h"
#include "base/clock.h"

enum freshness {
    FRESH_LATELY, /* As of at most a second before the call. */
    FRESH_NOW,    /* As of the call. */
    FRESH_PACED, /* The same, but waits its turn, so that unknown callers cannot flood the store. */
};

/* Borrows `journal`, and `journals`. */
struct token_cache *token_cache_new(const struct token_journal *journal, struct journals *journals,
                                    const struct clock *clock);
void token_cache_free(struct token_cache *cache);

/* Waits out a failing store. After ST_OK the table stands still until token_cache_close, which must
 * follow soon. */
enum status token_cache_open(struct token_cache *cache, enum freshness freshness,
                             const struct token_table **table, struct error *err);
void token_cache_close(struct token_cache *cache);

/* Whether the table has that token, however old it is. Never waits for the store. */
bool token_cache_has_seen(struct token_cache *cache, struct sha256 secret_hash);

struct token_user {
    enum status (*use)(void *self, const struct token_table *table, const struct token *token,
                       struct error *err);
    void *self;
};

/* Calls `user` with that token, while the table stands still. ST_ABSENT: there is none. */
enum status token_cache_use(struct token_cache *cache, struct sha256 secret_hash,
                            struct token_user user, struct error *err);

/* Any status but ST_OK stops the append. It may add to the fields. */
struct token_condition {
    enum status (*check)(void *self, const struct token_table *table, json_t *fields,
                         struct error *err);
    void *self;
};

/* Appends `fields` right after a table that meets the condition. What this node appends is in its
 * table from then on. */
enum status token_cache_append_if(struct token_cache *cache, struct token_condition condition,
                                  json_t *fields, struct entry *appended, struct error *err);
