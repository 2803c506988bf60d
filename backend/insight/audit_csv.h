/* The audit timeline as CSV, for the route and for the command. */
#pragma once

#include "base/doc.h"

void audit_csv_add_heading(struct buf *out);

/* `entries` is a list of the route's. */
void audit_csv_add_rows(struct buf *out, const json_t *entries);
