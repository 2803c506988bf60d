/* Borrowed bytes (span), owned bytes (buf), and a list of owned strings. Zeroed means empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/mem.h"

struct span {
    const char *data;
    size_t len;
};

#define SPAN(literal) ((struct span){"" literal, sizeof(literal) - 1})

/* NULL gives the empty span. */
struct span span_of(const char *text);
bool span_equals(struct span a, struct span b);
bool span_starts_with(struct span text, const char *prefix);
/* At most `len` bytes from `offset`; SIZE_MAX takes the rest. Never out of bounds. */
struct span span_slice(struct span text, size_t offset, size_t len);
/* Moves what is before the first `separator` to `front`, and leaves what is after it in `rest`.
 * False if there is no separator, and `front` then takes everything. */
bool span_cut(struct span *rest, char separator, struct span *front);
/* Without white space at either end. */
struct span span_trim(struct span text);
/* A string for the caller to free. */
char *span_dup(struct span text);

/* Once allocated, `data` has a NUL after its `len` bytes. */
struct buf {
    char *data;
    size_t len;
    size_t capacity;
};

void buf_release(struct buf *buf);
void buf_add(struct buf *buf, struct span bytes);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Makes room for `len` more bytes and returns it. buf_advance then claims those written. */
char *buf_reserve(struct buf *buf, size_t len);
void buf_advance(struct buf *buf, size_t len);
void buf_truncate(struct buf *buf, size_t len);
/* Gives back the room that is not used. */
void buf_shrink(struct buf *buf);
struct span buf_span(const struct buf *buf);
/* Never NULL. */
const char *buf_text(const struct buf *buf);
bool buf_equals(const struct buf *buf, struct span bytes);
/* Hands the string to the caller, to free, and leaves the buffer empty. */
char *buf_detach(struct buf *buf);
/* Releases `to`, gives it the content of `from`, and leaves `from` empty. */
void buf_move(struct buf *to, struct buf *from);

struct strings {
    char **items;
    size_t count;
};

void strings_release(struct strings *list);
/* Adds a copy. */
void strings_add(struct strings *list, struct span text);
void strings_printf(struct strings *list, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Adds each word of `text`, which may be NULL. Any run of the `separators` ends a word. */
void strings_split(struct strings *list, const char *text, const char *separators);
/* Sorts by bytes, as strcmp does. */
void strings_sort(struct strings *list);
bool strings_contain(const struct strings *list, const char *text);
