/* An operation with its net change and its alarm, as docs/reference/audit.md has it. */
#pragma once

#include "backend/insight/index.h"
#include "backend/ledger/operation.h"

/* The Operation object. `counted` has its `changes`, `gap` or `pending`. */
json_t *operation_describe(const struct operation *operation, const json_t *counted);

/* Does what blame_add_counts does to `versions`, and adds `operation` to each. `operations` was
 * found for them. */
void operations_add_to_versions(struct index *index, const struct name *name,
                                const struct operations *operations, json_t *versions);
