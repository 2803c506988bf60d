/* A place that states are brought from. A source lists and streams; the runner names, orders,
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

enum {
    SOURCE_TEXT_MAX_BYTES = 2048, /* Of an origin, an id or an actor. */
    SOURCE_NO_SERIAL = -1
};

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
    int64_t time_ms; /* When. 0: not known. */
    int64_t serial;  /* If known without reading it; else SOURCE_NO_SERIAL. */
    bool deleted;    /* A delete marker, which has no bytes. */
    char *handle;    /* For the source's own use. */
};

/* Oldest first. The last is what the source takes for current, also where `ordered` is false. */
struct source_versions {
    struct source_version *items;
    size_t count;
    bool ordered; /* This is the order in which they were written. Else serials decide. */
};

/* Gives an item with nothing set, which is valid until the next is added. */
struct source_version *source_versions_add(struct source_versions *versions);
void source_versions_release(struct source_versions *versions);
/* Of those with one id, keeps the last. */
void source_versions_drop_repeats(struct source_versions *versions);

/* Its failure is the read's. */
typedef enum status source_sink(void *self, struct span bytes, struct error *err);

/* One thread's work on one state. */
struct source_visit {
    const struct source_state *state;
    void *own; /* For the source, from `begin` to `end`. */
};

/* For each state that is not left, one thread calls begin, versions, read any number of times and
 * in any order, and end. Other threads do the same for other states meanwhile. A dry run calls only
 * `states` and `settings`. A source waits out passing failures itself. */
struct source_driver {
    /* Whether SOURCE is this driver's. The first row of the table that says so gets it. */
    bool (*claims)(const char *text);
    /* ST_INVALID: SOURCE or an option is wrong. */
    enum status (*open)(const char *text, const struct source_options *options, void **self,
                        struct error *err);
    void (*close)(void *self);

    enum status (*states)(void *self, struct source_states *states, struct error *err);

    /* May take a lock. ST_LOCKED: the state is in use, and is left. May be NULL. */
    enum status (*begin)(void *self, struct source_visit *visit, struct error *err);
    enum status (*versions)(void *self, struct source_visit *visit,
                            struct source_versions *versions, struct error *err);
    /* Streams the bytes as they are. After ST_UNAVAILABLE the runner reads it again from the start,
     * a few times, so a source need not resume. ST_ABSENT or ST_DAMAGED: these bytes are gone for
     * good, and an old version is passed over. Any other failure ends work on the state. */
    enum status (*read)(void *self, struct source_visit *visit,
                        const struct source_version *version, source_sink *sink, void *sink_self,
                        struct error *err);
    /* Follows every `begin` that succeeded, also after an interrupt. May be NULL. */
    enum status (*end)(void *self, struct source_visit *visit, struct error *err);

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

/* Finds the driver in the table in source_table.c. ST_INVALID: none claims `text`. */
enum status source_open(struct source *source, const char *text,
                        const struct source_options *options, struct error *err);
void source_release(struct source *source);
