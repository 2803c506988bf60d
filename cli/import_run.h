/* What `import` and `migrate` share: ask, run with a progress bar, and report. */
#pragma once

#include "cli/command.h"
#include "migrate/migration.h"

/* Is set by the first SIGINT, SIGTERM or SIGHUP during a run. A second one ends the process. */
const atomic_bool *import_interrupted(void);

/* Takes a planned migration, of which only `source` was set. Confirms what is in `in->out`, runs
 * it unless --dry-run is given, and adds the report. Fails unless every state arrived whole. */
enum status import_run(struct invocation *in, struct migration *migration, struct error *err);
