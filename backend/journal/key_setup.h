/* Takes a key file into use for a store: when a node starts, and in `rekey`. Each call is safe to
 * repeat after any failure. */
#pragma once

#include "backend/journal/rekey.h"

/* Before a node serves. Makes the last of `keys`, which may be NULL, the store's current key.
 * ST_REFUSED: CAUSE_KEY_MISSING, if the node is not fit to write to the store. */
enum status key_setup_start(struct store *store, const struct keys *keys, const struct clock *clock,
                            struct error *err);

struct rekey_request {
    struct store *store;
    struct keys *keys; /* Only `authenticate` changes their file. */
    const struct clock *clock;
    int64_t wait_ms;  /* For a failing store. */
    int64_t drain_ms; /* The longest that a node waits for one request to the store. */
    /* Accepts the entries that have no MAC, unless the store was authenticated before, and then
     * requires one of every entry. */
    bool authenticate;
    struct rekey_watcher watcher;
};

struct rekey_result {
    struct key_id key;
    struct rekey_tally tally;
    struct strings unneeded; /* The keys that no entry has, and that no node can write under. */
    bool authenticated;
};

void rekey_result_release(struct rekey_result *result);

/* Makes the file's last key the store's current one, waits until no node can write under another,
 * and brings every entry under it. Fails like key_setup_start. `tally` is filled in any case. */
enum status key_setup_rekey(const struct rekey_request *request, struct rekey_result *result,
                            struct error *err);
