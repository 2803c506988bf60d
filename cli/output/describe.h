/* The API's objects in words. */
#pragma once

#include "cli/output/table.h"

/* Cells about a whole object, which ignore `key`. */
table_cell cell_kind;      /* Of a version or an event: "rollback to 3". */
table_cell cell_who;       /* Of an origin or a lock: "admin (ann@laptop)". */
table_cell cell_operation; /* Of an origin or a lock: "apply", "freeze". */
table_cell cell_resources; /* Their number, or "encrypted". */
table_cell cell_retention; /* "pinned", "purged" or "pruned". */

/* The actor in the member `key`, with the person's name if there is one. */
table_cell cell_actor;

/* The ranges of versions in the member `key`: "1-4, 6". */
table_cell cell_ranges;

/* The lock in the member `key`: "apply by admin (ann@laptop)". */
table_cell cell_holder;
/* When an imported version was written at its source, which `key` holds, and by whom. */
table_cell cell_original;

/* Cells about a run: "saved plan, destroy", and "+2 ~0 -1". */
table_cell cell_run_kind;
table_cell cell_run_changes;

/* One fact in a line of them. */
struct phrase {
    const char *before;
    table_cell *cell;
    const char *key;
};

/* Leaves out the facts that the object lacks. `phrases` ends with one that has no cell. */
void describe_phrases(struct buf *out, const json_t *object, const struct phrase *phrases,
                      const char *separator);

/* Each adds a few indented lines, which are safe for a terminal. A NULL object is "nothing". */
void describe_version(struct buf *out, const char *label, const json_t *version);
/* "waiting", or how, when and by whom a refusal was decided. */
void cell_standing(struct buf *out, const json_t *row, const char *key);
/* Who last sent a refusal's bytes again, and when. */
void cell_repeat(struct buf *out, const json_t *row, const char *key);

void describe_refusal(struct buf *out, const char *label, const json_t *refusal);
/* A version, a refusal, or null. */
void describe_side(struct buf *out, const char *label, const json_t *side);
void describe_lock(struct buf *out, const char *label, const json_t *lock);
void describe_configuration(struct buf *out, const char *label, const json_t *configuration);
void describe_run(struct buf *out, const char *label, const json_t *run);
