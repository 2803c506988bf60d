/* The states of a source, the names that they get, and what became of each. runner.h brings them.
 * A migration keeps no notes: what the target has recorded says what is still to do. */
#pragma once

#include "backend/auth/grant.h"
#include "migrate/naming.h"
#include "migrate/target.h"

enum outcome {
    OUTCOME_PLANNED, /* After a run: it was not reached. */
    OUTCOME_IMPORTED,
    OUTCOME_UNCHANGED,
    OUTCOME_MOVED_ON, /* The source has nothing new, and the target has later versions. */
    OUTCOME_EMPTY,    /* The source has no state there. */
    OUTCOME_EXCLUDED, /* By the mapping, or passed over by the source. */
    OUTCOME_LEFT,     /* It is in use, or has no name of its own. */
    OUTCOME_FAILED,
};

const char *outcome_name(enum outcome outcome);

struct migration_item {
    const struct source_state *state;
    char *wanted; /* The name, even if it is not valid. NULL if excluded. */
    struct name name;
    enum outcome outcome;
    enum status status;      /* Of a failure. */
    char *message;           /* Why it was left, or failed. */
    struct strings skipped;  /* Old versions that could not be read, each with the reason. */
    int64_t brought;         /* Versions that this run appended. */
    struct version_row head; /* The target's newest version, as last seen. Owns its `json`. */
    bool got_organization;   /* Its name has one that the user did not ask for. */
    json_t *settings;        /* Its workspace's, at the source; or NULL. */
    json_t *taken;           /* What the target did with them; or NULL. */
    struct strings notes;

    bool is_planned;   /* It has a name of its own, and is not excluded or left from the start. */
    bool needs_force;  /* It failed because it would have replaced what is at the target. */
    json_t *replaced;  /* The target's version that `force` took the place of; or NULL. */
    int64_t announced; /* The number of the version that the last preview would replace; or 0. */
};

enum migration_mode {
    MIGRATION_WRITE,
    MIGRATION_DRY_RUN, /* Reads all that a run would, and changes nothing. */
    MIGRATION_PREVIEW, /* The same, but takes for granted that older versions can be read. */
};

/* Start with the members before `states`, which are borrowed. */
struct migration {
    const struct source *source;
    const struct target *target;
    const struct clock *clock;
    const atomic_bool *stop;     /* May be NULL. */
    const struct grants *grants; /* The caller's, for a preview. May be NULL. */
    /* Replaces a state that has diverged, but only the version that a preview has announced. */
    bool force;
    /* The user named each state, so `force` also puts back one that has only moved on here. */
    bool is_named;
    /* It only asks whether the source has news, which takes no more than the role read. */
    bool is_check;

    struct source_states states;
    struct migration_item *items; /* In the order of the names. */
    size_t count;
    size_t unselected_count; /* Further items, after those: what migration_keep_only set aside. */
    size_t planned;
    bool renames;
    json_t *readers;          /* See readers.h. NULL if they were not looked for. */
    enum migration_mode mode; /* Of the run that is under way, or was the last. */

    /* These may be read during a run. */
    atomic_size_t states_done;
    _Atomic int64_t versions_done;
    _Atomic int64_t bytes_done;
    atomic_bool target_lost;
};

void migration_release(struct migration *migration);

/* Lists and names the states. Asks the target nothing. */
enum status migration_plan(struct migration *migration, struct naming *naming, struct error *err);

/* Sets aside every state but those that `names` gives, by name or by origin.
 * ST_INVALID: one of them matches no state. */
enum status migration_keep_only(struct migration *migration, const struct strings *names,
                                struct error *err);

/* Forgets what a run found, but for what it announced. */
void migration_item_reset(struct migration_item *item);

/* Takes over `head`, which may be NULL. */
void migration_item_set_head(struct migration_item *item, json_t *head);

bool migration_is_stopped(const struct migration *migration);
