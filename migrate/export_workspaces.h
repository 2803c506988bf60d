/* The workspaces' part of an export: a file of settings for each. */
#pragma once

#include "migrate/export_state.h"

/* Whatever fails is a problem in `outcome`. */
void export_workspaces(const struct export_plan *plan, struct export_outcome *outcome);
