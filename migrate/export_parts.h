/* The parts of an export. Each notes what fails in `outcome`. */
#pragma once

#include "migrate/export.h"

struct export_outcome {
    struct strings problems;
    struct strings notes; /* Content that was removed on purpose. */
    int64_t files;        /* The .tfstate files that were written. */
    bool exported;
};

/* `state` is its row of /v1/states. Fails only if the server cannot be reached. */
enum status export_state(const struct export_plan *plan, const json_t *state,
                         struct export_outcome *outcome, struct error *err);

/* The export of one state. */
struct export_job {
    const struct export_plan *plan;
    struct export_outcome *outcome;
    struct name name;
    char *folder;
    char *scratch;
    json_t *records;
    json_t *saved; /* What the records' file holds. */
};

/* Removes the files of what has been purged, and marks their rows. The caller saves the records. */
enum status export_follow_purges(const struct export_job *job, struct error *err);

/* Writes a file of settings for each workspace. The earlier file of one that is gone loses its
 * variables once they are purged. */
void export_workspaces(const struct export_plan *plan, struct export_outcome *outcome);

/* With `all`, writes each run that has ended and is not in the folder yet, with its logs. With or
 * without, one in the folder that has been purged since loses them. */
void export_runs(const struct export_plan *plan, struct export_outcome *outcome);
