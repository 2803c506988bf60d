/* Stored tokens: making, listing, revoking and checking them. Safe from any thread, and from any
 * number of nodes on one store. Each call can also fail with the store's status. */
#pragma once

#include "backend/auth/caller.h"
#include "backend/ledger/ledger.h"

#define TOKENS_JOURNAL "system/tokens"

/* Borrows `journals`. */
struct tokens *tokens_new(struct journals *journals, const struct clock *clock);
void tokens_free(struct tokens *tokens);

struct token_request {
    const char *name;
    const struct grants *grants;
    int64_t lifetime_ms; /* 0: it never expires. */
    struct actor actor;
};

/* Gives the protocol's Token object, with the `secret`, which is not kept.
 * ST_INVALID: the request is wrong. ST_REFUSED: CAUSE_TOKEN_EXISTS. */
enum status tokens_create(struct tokens *tokens, const struct token_request *request,
                          json_t **token, struct error *err);

/* `reason` may be NULL.
 * ST_INVALID: no token can have that name. ST_REFUSED: CAUSE_NO_TOKEN. */
enum status tokens_revoke(struct tokens *tokens, const char *name, const struct actor *actor,
                          const char *reason, struct error *err);

/* Token objects, in the order of their names. */
enum status tokens_list(struct tokens *tokens, json_t **list, struct error *err);

/* Fills a zeroed `caller`, also for a token that has expired.
 * ST_ABSENT: there is no such token. ST_DAMAGED: it may have been revoked. */
enum status tokens_verify(struct tokens *tokens, struct span secret, struct caller *caller,
                          struct error *err);

/* The same, for a token that was verified earlier, but without a fingerprint. */
enum status tokens_verify_hash(struct tokens *tokens, struct sha256 hash, struct caller *caller,
                               struct error *err);

/* Whether this node knows of that token, as of the last tokens_list or later. Never waits. */
bool tokens_has_seen(struct tokens *tokens, struct sha256 hash);

/* Whether it has the form of a token, and this node has yet to see it. Never waits. */
bool tokens_is_unknown(struct tokens *tokens, struct span secret);

/* Whether it has the form of a token's secret. */
bool tokens_is_secret(struct span text);

/* Overwrites whatever has the form of a token's secret. */
void tokens_mask_secrets(char *text);

/* Adds a fresh secret. */
void tokens_add_secret(struct buf *out);

/* Adds one of the same form that only who knows `key` can work out. */
void tokens_add_derived_secret(struct buf *out, struct span key, struct span purpose);
