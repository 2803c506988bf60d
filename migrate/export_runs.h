/* The remote runs of an export. */
#pragma once

#include "migrate/export.h"
#include "migrate/export_state.h"

/* Writes each run that has ended and is not in the folder yet, with its logs. */
void export_runs(const struct export_plan *plan, struct export_outcome *outcome);
