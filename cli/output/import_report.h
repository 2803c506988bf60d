/* What `import` and `migrate` print. */
#pragma once

#include "cli/command.h"
#include "migrate/migration.h"

/* A table of the states, what is replaced, and why any is left. */
void import_report_states(struct invocation *in, const struct migration *migration);

/* The same table, and how to switch to the states that arrived; or all of it as JSON. */
void import_report(struct invocation *in, const struct migration *migration);
