/* Turns a text file as people save it into UTF-8, as it streams by: undoes gzip and UTF-16, and
 * drops a byte order mark. Anything else passes unchanged. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* `take` is given `limit` bytes at most. */
struct decoder *decoder_new(void (*take)(void *self, struct span bytes), void *self, int64_t limit);
void decoder_free(struct decoder *decoder);

/* Takes the next bytes, cut anywhere. After a fault it ignores the rest, and returns false. */
bool decoder_add(struct decoder *decoder, struct span bytes);

/* ST_REFUSED: CAUSE_MALFORMED or CAUSE_TOO_LARGE. */
enum status decoder_finish(struct decoder *decoder, struct error *err);
