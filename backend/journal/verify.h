/* Checks a journal against the store itself, a page at a time. Nothing here reads a cache, or
 * writes. Calls take a store that waits out failures. */
#pragma once

#include "backend/journal/order_search.h"
#include "backend/store/store.h"

/* What is known from outside the store: that entry `number` existed, and with which record. */
struct witness {
    int64_t number;     /* 0: nothing is known. */
    const char *record; /* Its SHA-256 in hex; NULL if that is not known. */
};

enum {
    VERIFY_LIMIT_MAX = 1000
};

struct verify_query {
    const char *journal;
    const struct keys *keys; /* May be NULL. */
    const char *after;       /* The last page's `next`; NULL for the first. */
    int64_t limit;           /* Of the objects in a page, up to VERIFY_LIMIT_MAX. 0: 100. */
    struct witness checkpoint;
    struct witness node;  /* The newest entry that this node has seen. */
    struct orders orders; /* Borrowed: those that may cover its entries and be unfinished. */
};

struct verify_page {
    json_t *findings; /* An array. docs/reference/api.md gives the members. */
    int64_t entries;  /* The objects that this page read. */
    int64_t head;     /* The highest number that should exist, as far as is known yet. */
    char *next;       /* NULL on the last page. */
};

void verify_page_release(struct verify_page *page);

/* Damage is a finding, never a failure. Holds one large object at a time.
 * ST_INVALID: `after` is not a page's `next`. */
enum status verify_journal(struct store *store, const struct verify_query *query,
                           struct verify_page *page, struct error *err);

/* Record and seal of the newest entry, looking past holes, and no lower than `known`. Damage, or a
 * missing object, is noted in the entry. */
enum status verify_head(struct store *store, const char *journal, int64_t known, struct entry *head,
                        struct error *err);

/* The finding for an object or folder, `name` in `folder`, that is no part of a journal. */
json_t *verify_stray(const char *folder, const char *name);
