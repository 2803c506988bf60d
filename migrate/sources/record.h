/* What the two sources that tfledger itself wrote, a store and an export, share. */
#pragma once

#include "base/doc.h"
#include "migrate/source.h"

/* Adds the version that a record describes; NULL stands for a damaged one. A version has the same
 * id in a store and in its export. */
void record_add_version(struct source_versions *versions, int64_t number, const json_t *record);

/* The `number` that it was added with. */
int64_t record_number(const struct source_version *version);
