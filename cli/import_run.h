/* What `import` and `migrate` share: ask, run with a progress bar, and report. */
#pragma once

#include "cli/command.h"
#include "migrate/migration.h"

/* Is set by the first SIGINT, SIGTERM or SIGHUP during a run. A second one ends the process. */
const atomic_bool *import_interrupted(void);

/* Takes a planned migration. Shows each state's result and the sentence `summary`, asks, runs it,
 * and adds the report; with --dry-run, only the report. Fails unless every state arrived whole. */
enum status import_run(struct invocation *in, struct migration *migration, const char *summary,
                       struct error *err);
