#include "cli/output/lock_columns.h"

#include "cli/output/context.h"
#include "cli/output/describe.h"

const struct column lock_columns[] = {
    {"NAME", "name", .cell = cell_text},
    {"OPERATION", .cell = cell_operation},
    {"BY", .cell = cell_who},
    {"AGE", "age_ms", cell_duration, .right = true},
    {"ID", "id", .cell = cell_text},
    {"NOTE", "info", cell_text, .optional = true},
    CONTEXT_COLUMNS,
    {0},
};
