/* A change that makes new content from the current version and another side. The same steps make
 * its preview and, under the server's lock, the version that is appended. */
#pragma once

#include "backend/ledger/recover/commit.h"
#include "backend/ledger/side.h"
#include "backend/tfstate/merge.h"

enum {
    PLAN_HEAD,
    PLAN_SOURCE
};

/* Start with the members down to `choice_count`, which are borrowed. */
struct plan {
    struct ledger *ledger;
    struct change_request change;
    const json_t *variables; /* For secrets_add_variables. */
    const struct merge_choice *choices;
    size_t choice_count;

    struct side sides[2]; /* Ours and theirs, by PLAN_HEAD and PLAN_SOURCE. */
    struct side base;
    struct side result;
    struct merge_conflicts conflicts;
    struct strings warnings; /* Sentences, without their full stops. */
    struct secrets secrets;  /* What those, the conflicts and any message hide. */
    struct version version;  /* The new version's record, to which a planner adds its members. */
};

void plan_release(struct plan *plan);

struct planner {
    enum kind kind;
    /* Finds only the head's `ref` set, which is 0 if the name has no version. Fills in the sides
     * and the result, as plan_load and plan_merge do. */
    enum status (*make)(const void *self, struct plan *plan, struct error *err);
    const void *self;
};

/* Changes nothing, and takes no lock. An undecided conflict is no failure. */
enum status plan_preview(struct plan *plan, struct planner planner, struct error *err);

/* Plans under the server's lock, and appends the result with its serial raised as in a rollback.
 * ST_REFUSED: CAUSE_CONFLICT, if one is undecided. Also fails as a change does. */
enum status plan_perform(struct plan *plan, struct planner planner, struct entry *appended,
                         struct error *err);

/* The same for a caller that has called change_begin, such as one that holds two states' locks.
 * plan_make plans at the lock's head, and plan_commit appends. */
enum status plan_make(struct plan *plan, struct planner planner, const struct server_lock *lock,
                      struct error *err);
enum status plan_commit(const struct plan *plan, const struct server_lock *lock,
                        struct entry *appended, struct error *err);

/* The rest is for planners. */

/* Reads the head and `source`, a side of the same state, and their secrets. */
enum status plan_load(struct plan *plan, struct side_ref source, struct error *err);

/* Reads that version as the base, and keeps only its record and inventory. */
enum status plan_load_base(struct plan *plan, int64_t version, struct error *err);

/* Makes the result and the conflicts from the three sides, and warns of the objects that the
 * decisions leave untracked. If the head has no content, the result
 * gets the source's lineage. `scope` may be NULL. Fails as merge_states does. */
enum status plan_merge(struct plan *plan, enum merge_mode mode, const struct address *scope,
                       struct error *err);

/* Whether the result differs from the head in an instance or an output. */
bool plan_changes_something(const struct plan *plan);

/* Whether the side has content, and the head has a lineage that is not the side's. */
bool plan_has_other_lineage(const struct plan *plan, const struct side *side);

/* Keys between quotation marks are hidden if they are secret, so use none outside addresses. */
void plan_warn(struct plan *plan, const char *format, ...) __attribute__((format(printf, 2, 3)));
