/* Looks for one text in a stream that is cut anywhere, also where JSON has escaped the text, and in
 * JSON inside JSON strings. Its memory does not grow with the stream. Not for several threads. */
#pragma once

#include "base/buf.h"

/* `text` is not empty. If it has several lines, white space counts neither in it nor in the stream,
 * so that a key is found however it is indented, and whatever ends its lines. */
struct text_finder *text_finder_new(struct span text);
/* Wipes what it holds. NULL is fine. */
void text_finder_free(struct text_finder *finder);

/* Starts a new stream. */
void text_finder_reset(struct text_finder *finder);
void text_finder_add(struct text_finder *finder, struct span bytes);
bool text_finder_has_found(const struct text_finder *finder);
