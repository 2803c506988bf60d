/* Reads a state from a file as people save it. The result is what the clients can read, and is the
 * same bytes if they could read those. It is held compressed. */
#pragma once

#include "backend/ledger/content.h"

struct saved *saved_new(void);
void saved_free(struct saved *saved);

/* A sink for the next bytes, cut anywhere. Fails as saved_finish does, if that is plain already. */
enum status saved_add(void *saved, struct span bytes, struct error *err);

/* Once only. ST_REFUSED: it is no state, and the message says what it is, without quoting it. */
enum status saved_finish(struct saved *saved, struct content *content, struct error *err);

/* Whether two states differ at most in white space, escapes and the order of keys. */
bool saved_same(const struct content *a, const struct content *b);
