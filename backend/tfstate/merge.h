/* The one three-way merge of states. It reads no store.
 *
 * A unit is an instance with its deposed objects, or a root output. A unit that one side changed
 * takes that side, one that both changed alike stays, and any other is a conflict. Units that only
 * work together take the same side, or else are conflicts too: those that have one real object at
 * two addresses, and those of a resource whose provider or kind of key differs between the sides.
 *
 *                                        base     ours     theirs   scope
 *     Take an address out of a state     it       it       none     the address
 *     Add an address of one to another   none     other    one      the address
 */
#pragma once

#include "backend/tfstate/address.h"
#include "backend/tfstate/inventory.h"

enum merge_side {
    MERGE_UNDECIDED,
    MERGE_OURS,
    MERGE_THEIRS,
};

/* Decides the conflicts that the address covers. Of two choices, the longer address counts. */
struct merge_choice {
    struct address address;
    enum merge_side side;
};

enum merge_mode {
    MERGE_THREE_WAY,
    /* Theirs may never have seen the base. So it is also a conflict if theirs lacks an object of
     * the base, and ours would lose that. */
    MERGE_UNSURE_BASE,
    /* The base is unknown, so every unit in which the sides differ is a conflict. */
    MERGE_WITHOUT_BASE,
    /* Each instance and deposed object of theirs is put in. Nothing is removed, and nothing is a
     * conflict. Outputs stay. */
    MERGE_OVERLAY,
};

struct merge_request {
    /* Any of these may be zeroed, for no state. Inventories are from inventory_read. Only the base
     * may be in a format before 4, and its body is not needed. */
    struct split_state base;
    struct split_state ours;
    struct split_state theirs;
    enum merge_mode mode;
    /* What lies outside it stays as ours has it. NULL stands for all but the data sources. */
    const struct address *scope;
    const struct merge_choice *choices;
    size_t choice_count;
    /* For the new state that is made if ours is none. The second may be NULL. */
    const char *lineage;
    const char *client_version;
    struct secrets *secrets; /* What messages and conflicts hide. */
};

enum conflict_cause {
    CONFLICT_BOTH_CHANGED,
    CONFLICT_NO_BASE,
    CONFLICT_SAME_OBJECT,
    CONFLICT_RESOURCE_SHAPE,
};

struct merge_conflict {
    char *address; /* The unit's, with secrets hidden. A choice may spell it so too. */
    enum conflict_cause cause;
    /* For CONFLICT_SAME_OBJECT, the object's other address, hidden likewise. */
    char *other_address;
    /* The unit's first item in each inventory, or NULL. */
    const struct item *base;
    const struct item *ours;
    const struct item *theirs;
    size_t
        ours_count; /* How many items the unit has there. Its deposed objects follow the first. */
    size_t theirs_count;
    enum merge_side decision;
};

struct merge_conflicts {
    struct merge_conflict *items;
    size_t count;
    size_t undecided;
};

void merge_conflicts_release(struct merge_conflicts *conflicts);

/* A clause that says why it is a conflict, such as "both sides changed it". To free. */
char *merge_conflict_explain(const struct merge_conflict *conflict);

/* Gives `result` a body and an inventory: those of ours, with the units that take theirs, and every
 * other byte as it was. An undecided conflict keeps ours, so the caller must look at `conflicts`.
 * The caller releases the three outputs, also after a failure.
 * ST_REFUSED: CAUSE_NOT_RESTORABLE, if no client could load the result; CAUSE_BAD_REQUEST, for a
 * choice that decides nothing. Also fails as budget_reserve does. */
enum status merge_states(const struct merge_request *request, struct body **result,
                         struct inventory *result_inventory, struct merge_conflicts *conflicts,
                         struct error *err);
