/* CSV (RFC 4180) in which users' text stays text, in a spreadsheet and in a terminal. */
#pragma once

#include "base/buf.h"

/* Adds one field, without a separator. Control characters become escapes, and an apostrophe goes
 * before whatever a spreadsheet could take for a formula. */
void csv_add_field(struct buf *out, struct span text);
