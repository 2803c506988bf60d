/* What a run sees of the agent's machine: with bubblewrap, its own folder and a list of read-only
 * paths. A job's folder has the same path in every sandbox, so a plan's paths hold for its apply.
 */
#pragma once

#include "agent/options.h"

struct sandbox {
    char *bwrap;           /* NULL: runs are not confined. */
    char *mirror;          /* NULL: there is none. */
    struct strings mounts; /* Real path, path inside, real path... */
};

/* ST_INVALID: bubblewrap or a path is missing, or runs could read any of a hidden path. */
enum status sandbox_init(struct sandbox *sandbox, const struct agent_options *options,
                         struct error *err);
void sandbox_release(struct sandbox *sandbox);

/* One job's sandbox, and where things are as seen from inside. It borrows `job_folder`. */
struct sandbox_view {
    struct strings wrapper;
    const char *folder;
    char *binary;
    const char *mirror;
};

void sandbox_view_init(struct sandbox_view *view, const struct sandbox *sandbox,
                       const char *job_folder, const char *binary);
void sandbox_view_release(struct sandbox_view *view);
