/* A place that states are brought from. A source lists and reads; the runner names, orders,
 * cleans, uploads and checks. A source never changes a state.
 *
 * Nothing that a source gives, in a member or in a message, may hold a credential: origins and ids
 * are printed, and recorded for good. */
#pragma once

#include <stdatomic.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/doc.h"
#include "base/error.h"
#include "settings/settings.h"

/* All is borrowed, and outlives the source. */
struct source_options {
    const struct settings *settings;
    const struct clock *clock;
    const atomic_bool *stop; /* Set when the user interrupts, to end a long wait. May be NULL. */
    const char *own_token;   /* What signs in to tfledger, which no source may get. May be NULL. */

    /* From flags that only one kind of source heeds. NULL gives the default. */
    const char *workspace_key_prefix;
    const char *lock_address;
    const char *unlock_address;
    const char *lock_method;
    const char *unlock_method;
    bool no_lock;
};

bool source_is_stopped(const struct source_options *options);
/* For `do { status = ...; } while (source_waits_out(options, status, &backoff))`. */
struct backoff source_backoff(const struct source_options *options);
bool source_waits_out(const struct source_options *options, enum status status,
                      struct backoff *backoff);

/* Its strings are its own. */
struct source_state {
    char *origin;       /* Where it is, the same in every run: an absolute path, s3://BUCKET/KEY. */
    char *name;         /* Suggested, workspace included. The runner checks it. */
    char *workspace;    /* The command-line workspace that it was; NULL for the default one. */
    char *left;         /* If set, why it must be left for now, and the next step. */
    char *handle;       /* For the source's own use. */
    char *organization; /* If set, it goes before `name`, unless the user says otherwise. */
    bool has_settings;  /* It is a workspace of `cloud {}`, perhaps without a version. */
    /* If set, why it is no state to bring. It is reported, but is no failure. A constant. */
    const char *passed_over;
};

struct source_states {
    struct source_state *items;
    size_t count;
};

/* Gives a zeroed item, which is valid until the next is added. */
struct source_state *source_states_add(struct source_states *states);
void source_states_release(struct source_states *states);

/* Its strings are its own. */
struct source_version {
    /* The same in every run, and within its state never used for other bytes: a run skips what it
     * knows by this. Where content changes in place, as in a file, use a digest of it. */
    char *id;
    char *label;     /* What messages call it, such as a file's path. NULL: the id. */
    char *actor;     /* Who wrote it. May be NULL. */
    json_t *context; /* As a record of tfledger has it. May be NULL. */
    int64_t time_ms; /* When. 0: not known. */
    bool deleted;    /* A delete marker, which has no bytes. */

    /* For the source's own use: where the bytes are, and the ETag or digest that they must have. */
    int64_t number;
    char *handle;
    char *tag;
};

/* Oldest first. The last is what the source takes for current, also where `ordered` is false. */
struct source_versions {
    struct source_version *items;
    size_t count;
    bool ordered; /* This is the order in which they were written. Else serials decide. */
};

/* Gives a zeroed item, which is valid until the next is added. */
struct source_version *source_versions_add(struct source_versions *versions);
void source_versions_release(struct source_versions *versions);
/* Where several versions have the same id, keeps only the last. */
void source_versions_drop_repeats(struct source_versions *versions);

/* Several threads call these at once, each for another state, and none for a state that is left.
 * A source waits out passing failures itself. */
struct source_driver {
    /* ST_INVALID: SOURCE or an option is wrong. */
    enum status (*open)(const char *text, const struct source_options *options, void **self,
                        struct error *err);
    void (*close)(void *self);

    enum status (*states)(void *self, struct source_states *states, struct error *err);

    /* Holds no lock once it returns. ST_LOCKED: the state is in use, and is left. */
    enum status (*versions)(void *self, const struct source_state *state,
                            struct source_versions *versions, struct error *err);
    /* Fills an empty `bytes`. After ST_UNAVAILABLE the runner asks again, a few times. ST_ABSENT or
     * ST_DAMAGED: these bytes are gone for good, and an old version is passed over. Any other
     * failure ends work on the state. */
    enum status (*read)(void *self, const struct source_state *state,
                        const struct source_version *version, struct buf *bytes, struct error *err);

    /* For a state that has them: the members of a /v1 workspace that are known, and a note on each
     * thing that will not come. A sensitive variable has no value. */
    enum status (*settings)(void *self, const struct source_state *state, json_t **settings,
                            struct strings *notes, struct error *err);
};

/* Zeroed means none. */
struct source {
    const struct source_driver *driver;
    void *self;
};

void source_release(struct source *source);
