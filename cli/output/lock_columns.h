/* The columns of a table of Locks. */
#pragma once

#include "cli/output/table.h"

extern const struct column lock_columns[];
