/* Brings a source's states to a target: names them, then works on several at a time. It keeps no
 * notes of its own: what the target has recorded says what is still to do. */
#pragma once

#include "migrate/naming.h"
#include "migrate/target.h"

enum outcome {
    OUTCOME_PLANNED, /* After a run: it was not reached. */
    OUTCOME_IMPORTED,
    OUTCOME_UNCHANGED,
    OUTCOME_MOVED_ON, /* The source has nothing new, and the target has later versions. */
    OUTCOME_EMPTY,    /* The source has no state there. */
    OUTCOME_EXCLUDED, /* By the mapping. */
    OUTCOME_LEFT,     /* It is in use, or has no name of its own. */
    OUTCOME_FAILED,
};

const char *outcome_name(enum outcome outcome);

struct migration_item {
    const struct source_state *state;
    char *wanted; /* The name, even if it is not valid. NULL if excluded. */
    struct name name;
    enum outcome outcome;
    enum status status;     /* Of a failure. */
    char *message;          /* Why it was left, or failed. */
    struct strings skipped; /* Old versions that could not be read, each with the reason. */
    int64_t brought;        /* Versions that this run appended. */
    json_t *head;           /* The target's newest version, as last seen; or NULL. */
    bool got_organization;  /* Its name has one that the user did not ask for. */
    json_t *settings;       /* Its workspace's, at the source; or NULL. */
    json_t *taken;          /* What the target did with them; or NULL. */
    struct strings notes;
};

/* Start with the members before `states`, which are borrowed. */
struct migration {
    const struct source *source;
    const struct target *target;
    const struct clock *clock;
    const atomic_bool *stop; /* May be NULL. */
    bool force;

    struct source_states states;
    struct migration_item *items; /* In the order of the names. */
    size_t count;
    size_t planned;
    bool renames;

    /* These may be read during a run. */
    atomic_size_t states_done;
    _Atomic int64_t versions_done;
    _Atomic int64_t bytes_done;
    atomic_bool target_lost;
};

void migration_release(struct migration *migration);

/* Lists and names the states. Asks the target nothing. */
enum status migration_plan(struct migration *migration, struct naming *naming, struct error *err);

/* For a dry run: reads the settings of each planned item. */
void migration_preview(struct migration *migration);

/* Gives each planned item its outcome, unless stopped. */
void migration_run(struct migration *migration);

bool migration_is_stopped(const struct migration *migration);
