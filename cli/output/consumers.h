/* The states that read another one. */
#pragma once

#include "base/doc.h"

/* Adds a table of the reply's consumers, unless it has none, and a line for each thing that the
 * server could not look into. */
void consumers_add(struct buf *out, const json_t *reply);
