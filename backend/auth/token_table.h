/* The stored tokens, as their journal's entries add up. Not safe from several threads. */
#pragma once

#include "backend/auth/grant.h"
#include "backend/journal/entry.h"

#define TOKENS_JOURNAL "system/tokens"

/* A journal of tokens, and the kinds of its records. */
struct token_journal {
    const char *name;
    enum kind draft_kind; /* Holds a name until it expires or a token takes it. Optional. */
    enum kind create_kind;
    enum kind revoke_kind;
    int64_t forget_ms; /* How long after its expiry a token may leave the table. 0: never. */
};

struct token {
    char *name;
    struct sha256 secret_hash;
    struct grants grants;
    int64_t expires_ms; /* 0: never. */
    json_t *record;
    int64_t number; /* The entry that made it. */
    bool is_draft;
    bool in_doubt; /* A later entry is damaged, and may have revoked it. */
};

/* The tokens of one day, also those that are gone. A draft and its token count as one. */
struct token_tally {
    int64_t day;
    int64_t first;  /* The first entry that is counted. */
    json_t *counts; /* By daily_limit_person. NULL until there is one. */
};

/* Zeroed, it is an empty journal's. */
struct token_table {
    struct token *tokens; /* In the order of their names. */
    size_t count;
    struct entry head;  /* The last entry applied. */
    char *damage;       /* What was wrong last, or NULL. */
    int64_t unreadable; /* The last entry whose record could not be read, or 0. */
    struct token_tally tally;
};

void token_table_release(struct token_table *table);

/* Takes over the entry that follows `head`. An empty table may start at any entry. */
void token_table_apply(struct token_table *table, const struct token_journal *journal,
                       struct entry *entry);

/* The oldest entry that a node has to read, to know all that still matters at that time. */
int64_t token_table_needed_from(const struct token_table *table,
                                const struct token_journal *journal, int64_t now_ms);

/* How many tokens the person of `record` has made on the day of `now_ms`. */
int64_t token_table_made_today(const struct token_table *table, const json_t *record,
                               int64_t now_ms);

/* NULL if there is none. The second takes the same time wherever the token is. */
const struct token *token_table_by_name(const struct token_table *table, const char *name);
const struct token *token_table_by_hash(const struct token_table *table, struct sha256 secret_hash);

/* The protocol's Token object, from the record that made it. */
json_t *token_describe(const json_t *record, bool in_doubt, int64_t now_ms);
