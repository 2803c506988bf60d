/* Finds any of many patterns in a text, in time linear in the text (Aho-Corasick). It uses 8 bytes
 * for each byte of the distinct patterns. Not for several threads.
 */
#pragma once

#include "base/buf.h"

enum {
    MATCHER_PATTERN_MAX = 255,
    /* The most memory that it takes, with its arrays just doubled. */
    MATCHER_BYTES_PER_BYTE = 16,
    MATCHER_BYTES_PER_PATTERN = 48,
};

/* Zeroed, it has no patterns. */
struct matcher {
    struct matcher_node *nodes; /* A trie. Node 0 is its root. */
    size_t node_count;
    struct matcher_branch *branches; /* A hash table. */
    size_t branch_count;
    size_t branch_slots;
    uint64_t hash_factor;
    bool is_linked;
};

void matcher_release(struct matcher *matcher);

/* The pattern has 1 to MATCHER_PATTERN_MAX bytes. Patterns may also be added between searches, but
 * the next search then takes time linear in all of them. */
void matcher_add(struct matcher *matcher, struct span pattern);

/* Whether a pattern occurs. Unless `covered` is NULL, it has a flag for each byte of the text, and
 * those of every occurrence are set. */
bool matcher_find(struct matcher *matcher, struct span text, bool *covered);
