/* Listing the states. */
#pragma once

#include "backend/ledger/read.h"

/* Whether the head is a state that has not been deleted or renamed. It may be damaged,
 * half-imported, or in a change to two states. */
bool state_is_live(const struct entry *head);

struct states_query {
    const char *prefix;       /* May be NULL. See name_prefix. */
    const char *pattern;      /* In place of `prefix`. See name_pattern_parse. */
    const struct name *after; /* May be NULL. */
    bool all;                 /* Also deleted states, and names that have no version. */
    size_t limit;             /* The most rows of a page. 0: LEDGER_PAGE_ROWS. */

    /* If set, the names that fail it leave no trace in the page. */
    bool (*is_visible)(void *self, const char *name);
    void *self;
};

size_t states_query_rows(const struct states_query *query);

/* In the order of the store's keys. */
struct states_page {
    struct name *names;
    struct entry *heads;
    size_t count;
    bool more; /* If set, go on after the last name. */
};

void states_page_release(struct states_page *page);

/* Gives the new row's head, which is blank, and good until the next row is added. */
struct entry *states_page_add(struct states_page *page, const struct name *name);

/* The head as a page has it. That of a rewound state is blank, with the loss as its damage. */
enum status ledger_listed_head(struct ledger *ledger, const struct name *name, struct entry *head,
                               struct error *err);

/* Asks the store about each state, so a page has at most LEDGER_PAGE_ROWS whatever the limit.
 * backend/insight/index/list.h has a cheaper way. */
enum status ledger_states(struct ledger *ledger, const struct states_query *query,
                          struct states_page *page, struct error *err);

/* Any status but ST_OK ends the walk with it. */
typedef enum status state_visitor(void *self, const struct name *name, const struct entry *head,
                                  struct error *err);

/* Visits the states of every page. */
enum status ledger_each_state(struct ledger *ledger, struct states_query query,
                              state_visitor *visit, void *self, struct error *err);
