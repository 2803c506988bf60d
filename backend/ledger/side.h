/* One side of a comparison: a version, a kept refusal, or nothing. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"
#include "backend/tfstate/inventory.h"

/* Written "7" or "refusal:3". Version 0 is nothing, and "head" is the newest. */
struct side_ref {
    bool is_refusal;
    int64_t number;
};

enum {
    SIDE_HEAD = -1
};

struct side_ref_text {
    char text[32];
};

/* ST_INVALID: the message names `what`. */
enum status side_ref_parse(const char *text, const char *what, struct side_ref *ref,
                           struct error *err);
/* "version 7", "refusal 3" or "nothing". */
struct side_ref_text side_ref_name(struct side_ref ref);

struct side {
    struct side_ref ref;
    struct entry entry; /* Zeroed for nothing. */
    struct body *body;  /* NULL for nothing, and for a tombstone. */
    struct inventory inventory;
};

void side_release(struct side *side);
struct split_state side_state(struct side *side);

/* Reads entry and body by `ref`, which is not SIDE_HEAD. Fails as ledger_read and ledger_refusal
 * do, but not for a tombstone. */
enum status side_read(struct side *side, struct ledger *ledger, const struct name *name,
                      struct error *err);

/* Fills the inventory from the body. ST_REFUSED: CAUSE_OPAQUE. */
enum status side_split(struct side *side, struct error *err);

/* Both of those, for two sides at once. */
enum status sides_load(struct side sides[2], struct ledger *ledger, const struct name *name,
                       struct error *err);

/* Fills two inventories that are good only for being compared with each other: instances whose
 * bytes are the same are not parsed. */
enum status sides_outline(struct side sides[2], struct error *err);

/* Reads two sides, and does that. */
enum status sides_load_to_diff(struct side sides[2], struct ledger *ledger, const struct name *name,
                               struct error *err);

/* Fills `secrets` with the texts that a comparison of two split sides hides. `variables` is as for
 * secrets_add_variables. Fails as budget_reserve does. */
enum status sides_add_secrets(const struct side *before, const struct side *after,
                              const json_t *variables, struct secrets *secrets, struct error *err);
