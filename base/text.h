/* Checking, parsing and quoting text, so that what users wrote stays text wherever it is put. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

/* Takes one character off the front. False at a byte that is not UTF-8, which is taken instead. */
bool text_next_char(struct span *text, uint32_t *code_point);

/* UTF-8 without control characters. */
bool text_is_plain(struct span text);

/* Either may be NULL, which equals nothing. */
bool text_equals(const char *a, const char *b);

/* Whether `word` is in a list such as "a,b,c". */
bool text_list_has(const char *list, const char *word);

size_t text_count(const char *text, char wanted);
/* Copies what fits, never half a character. NULL copies as empty. */
void text_copy(char *to, size_t size, const char *from);

/* Decimal digits only: no sign, space or suffix. */
bool text_to_number(struct span text, int64_t max, int64_t *number);

/* Adds valid UTF-8: each stray byte and NUL becomes U+FFFD. */
void text_add_valid(struct buf *out, struct span text);

/* For a terminal or a log: control characters, direction overrides and stray bytes are shown as
 * escapes such as \x1b. */
void text_add_printable(struct buf *out, struct span text);

/* One word for a POSIX shell, quoted only if it must be. */
void text_add_shell_word(struct buf *out, const char *text);

/* Percent-encodes all but letters, digits, "-._~" and the characters in `keep`. */
void text_add_url_encoded(struct buf *out, struct span text, const char *keep);

/* Undoes percent-encoding; '+' is left alone. False for a bad escape or a NUL. */
bool text_add_url_decoded(struct buf *out, struct span text);
/* The same for a query or a form, where '+' is a space. */
bool text_add_form_decoded(struct buf *out, struct span text);

/* Lower case. `hex` needs room for 2 * len + 1. */
void text_from_bytes_hex(char *hex, const void *bytes, size_t len);
/* False unless `hex` holds exactly `len` bytes. */
bool text_to_bytes_hex(struct span hex, void *bytes, size_t len);

void text_add_base64(struct buf *out, struct span bytes);
/* The standard alphabet, with padding. */
bool text_add_base64_decoded(struct buf *out, struct span text);
/* The URL-safe alphabet, without padding. */
void text_add_base64url(struct buf *out, struct span bytes);
bool text_add_base64url_decoded(struct buf *out, struct span text);
