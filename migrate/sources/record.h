/* What the two sources that tfledger itself wrote, a store and an export, share. */
#pragma once

#include "base/doc.h"
#include "migrate/source.h"

/* Adds the version that a record describes; NULL stands for a damaged one. A version has the same
 * id in a store and in its export. From an export, `tag` is its digest, or else `handle` says
 * why it has no content. */
void record_add_version(struct source_versions *versions, int64_t number, const json_t *record);

/* The settings in a workspace as /v1 gives it, without any sensitive value. */
json_t *record_settings(const json_t *view);
