/* Checks JSON as it streams by, in constant memory, and tells a visitor of the values near the top.
 * The syntax is RFC 8259's, but a string may hold bytes that are not UTF-8, as it may in Go. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json/scan_text.h"

enum {
    SCAN_DEPTH_MAX = 10000 /* As in Go, which the clients use. */
};

enum scan_type {
    SCAN_NULL,
    SCAN_FALSE,
    SCAN_TRUE,
    SCAN_NUMBER,
    SCAN_STRING,
    SCAN_ARRAY,
    SCAN_OBJECT,
};

/* Valid only during the call that is given it. */
struct scan_value {
    const struct scan_value *parent; /* NULL for the document itself. */
    size_t depth;                    /* 0 for the document itself. */
    int64_t index;                   /* Among its parent's elements or members. */
    enum scan_type type;
    int64_t start;         /* The offset of its first byte. */
    int64_t end;           /* The offset after its last byte. Set for `leave`. */
    int64_t key_start;     /* The offset of its key's opening quote, if it has a key. */
    struct scan_text key;  /* Empty unless its parent is an object. */
    struct scan_text text; /* For `leave`: a string decoded, another scalar as written. */
};

/* Is told of values as they come, so also of those before a fault. */
struct scan_visitor {
    /* An array or object starts. False passes over what it holds. NULL stands for true. */
    bool (*enter)(void *self, const struct scan_value *value);
    /* A value of any type has ended. May be NULL. */
    void (*leave)(void *self, const struct scan_value *value);
    void *self;
    size_t depth; /* Deeper values are checked, but not told of. */
};

enum scan_method {
    SCAN_VECTOR, /* With SSE2 where there is that, else the same as SCAN_PLAIN. */
    SCAN_PLAIN,
};

/* `depth_max` is how many arrays and objects may be open at once. */
struct scanner *scanner_new(struct scan_visitor visitor, size_t depth_max, enum scan_method method);
void scanner_free(struct scanner *scanner);

/* Is given all that stands between the quotes of each string that the visitor is told of, in pieces
 * that may be cut inside an escape. `self` is the visitor's. */
typedef void scan_tap(void *self, const struct scan_value *value, struct span raw);
void scanner_tap(struct scanner *scanner, scan_tap *tap);

/* Takes the next bytes, cut anywhere. After a fault it ignores the rest. */
void scanner_add(struct scanner *scanner, struct span bytes);

/* ST_REFUSED: CAUSE_MALFORMED, or CAUSE_TOO_LARGE if nested too deep. The message gives a position,
 * and quotes nothing. */
enum status scanner_finish(struct scanner *scanner, struct error *err);
