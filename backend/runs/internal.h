/* What the engine's own files share. */
#pragma once

#include <stdatomic.h>

#include "backend/ledger/internal.h"
#include "backend/ledger/run_trail.h"
#include "backend/runs/engine.h"
#include "backend/runs/machine.h"

struct runs {
    struct workspaces *workspaces;
    struct auth *auth;
    const struct log *log;
    struct run_limits limits;
    struct ledger *ledger;
    struct journals *journals;
    const struct clock *clock;
    struct cache *records; /* See records_read. */
    struct cache *notes;   /* What this node has seen lately, by runs_note. */
    _Atomic int64_t upload_bytes;
    struct ticker *sweeper;
    int64_t census_ms; /* This and the next are the sweeper's. */
    struct buf census_after;
};

/* Who is on record for what no caller asked for. */
extern const struct actor server_actor;

static inline int64_t runs_now_ms(const struct runs *runs)
{
    return clock_wall_ms(runs->clock);
}

/* The record of an entry at or below a head, which never changes and so is cached.
 * ST_DAMAGED: it cannot be read. */
enum status records_read(struct runs *runs, const char *journal, int64_t number, json_t **record,
                         struct error *err);

/* Its `time`; 0 if it has none. */
int64_t records_time_ms(const json_t *record);

/* The first of `first` to `last` whose record passes `test`, as all later ones and `last` do. */
struct record_search {
    const char *journal;
    int64_t first;
    int64_t last;
    bool (*test)(const json_t *record, const void *self);
    const void *self;
};

enum status records_search(struct runs *runs, struct record_search search, int64_t *found,
                           struct error *err);

/* ST_DAMAGED: also if it has none. */
enum status records_read_body(struct runs *runs, const char *journal, int64_t number,
                              struct body **body, struct error *err);

/* A body that is a JSON object. */
enum status records_read_document(struct runs *runs, const char *journal, int64_t number,
                                  json_t **document, struct error *err);

struct body *body_of_document(const json_t *document);

/* A number as the name of a JSON member. */
struct number_key {
    char text[24];
};

struct number_key number_key(int64_t number);

/* Three numbers that a node remembers about a workspace or one of its runs, and may forget. */
struct note {
    int64_t mark;
    int64_t steady_ms;
    int64_t total_ms;
};

struct note_key {
    const char *topic;
    const struct name *name;
    int64_t number;
};

bool runs_recall(struct runs *runs, struct note_key key, struct note *note);
void runs_note(struct runs *runs, struct note_key key, struct note note);

/* Logs a failure that no caller is told of, at most once a minute for a workspace. */
void runs_complain(struct runs *runs, const struct name *name, const struct error *err);

/* For a caller who has proved nothing yet: moves the cause of a fault into the log. */
enum status runs_hide_fault(struct runs *runs, enum status status, struct error *err);

/* The workspace's settings, with the `mode` in force, and its `created_at`. If asked, `variables`
 * has their values. ST_REFUSED: CAUSE_NO_WORKSPACE. */
enum status runs_workspace(struct runs *runs, const struct name *name, json_t **settings,
                           json_t **variables, struct error *err);
