/* A page of the states, with no request for each state. */
#pragma once

#include "backend/insight/index.h"
#include "backend/ledger/guard/safeguards.h"
#include "backend/ledger/states.h"

/* Starts zeroed but for the first two. */
struct state_list {
    bool counts_waiting;
    bool wants_runs;

    struct states_page page; /* A head has only what view_version and the safeguards need. */
    int64_t *waiting;        /* The refusals of each row. */
    struct safeguards safeguards;
    bool has_safeguards; /* Otherwise the caller has to read them. */
    /* As from run_heads_list, for the page's names. NULL if the page is not from the index. */
    json_t *run_heads;
    struct entry settings_head;
};

void state_list_release(struct state_list *list);

/* As ledger_states, to which it leaves the page while the index is far behind. */
enum status list_states(struct index *index, const struct states_query *query,
                        struct state_list *list, struct error *err);

/* A page of that one state: from the index if the store confirms that row, and else from
 * ledger_head, whose failures it has. `index` may be NULL. */
enum status list_one_state(struct ledger *ledger, struct index *index, const struct name *name,
                           struct state_list *list, struct error *err);

/* Adds the names of all pages to `names`, which is empty, each once and in any order. The query has
 * no `after`. Its `is_visible` must not wait for anything. */
enum status list_state_names(struct index *index, const struct states_query *query,
                             struct strings *names, struct error *err);
