/* The text of a JSON key or scalar, decoded as Go's encoding/json does, which the clients use. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

enum {
    SCAN_TEXT_MAX = 1024,
    /* Enough input to fill a text, even if it is all \u escapes, and to see that more follows. */
    SCAN_RAW_MAX = 6 * SCAN_TEXT_MAX + 32
};

struct scan_text {
    size_t len;
    bool clipped;                 /* There was more. A character is never cut. */
    char data[SCAN_TEXT_MAX + 1]; /* Valid UTF-8, with a NUL after it and perhaps some in it. */
};

/* `raw` is what stands between the quotes of a valid string, or the first SCAN_RAW_MAX bytes of
 * that. A stray byte or half a surrogate pair becomes U+FFFD. */
void scan_text_decode(struct scan_text *text, struct span raw);

/* Decodes all of `raw`, however long, and whether or not it is valid. Stray bytes stay as they are.
 */
void scan_text_add_unescaped(struct buf *out, struct span raw);
/* The same for the first byte or escape of `raw`, which it takes off. */
void scan_text_unescape_next(struct buf *out, struct span *raw);
/* As UTF-8. */
void scan_text_add_char(struct buf *out, uint32_t code_point);

struct span scan_text_span(const struct scan_text *text);

/* Whether Go would store a member with this key in the field called `name`: that is, in any letter
 * case. `name` is ASCII, in lower case. */
bool scan_text_names(const struct scan_text *key, const char *name);
