/* Reads a state from a file as people save it. The result is what the clients can read, and is the
 * same bytes if they could read those. */
#pragma once

#include "backend/ledger/content.h"

/* Undoes gzip and a byte order mark in `bytes`, which it leaves changed.
 * ST_REFUSED: it is no state, and the message says what it is, without quoting it. */
enum status state_file_parse(struct buf *bytes, struct content *content, struct error *err);

/* Whether two states differ at most in white space, escapes and the order of keys. */
bool state_file_same(const struct content *a, const struct content *b);
