/* The audit timeline as CSV, for the route and for the command. */
#pragma once

#include "base/doc.h"

/* Excel reads UTF-8 only after a byte order mark, which many programs would take for a part of the
 * first column's name. So only a file `for_spreadsheet` has one. */
void audit_csv_add_heading(struct buf *out, bool for_spreadsheet);

/* `entries` is a list of the route's. */
void audit_csv_add_rows(struct buf *out, const json_t *entries);
