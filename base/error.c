#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* vsnprintf may cut a character in two, so its cut must lie beyond that of text_copy. */
enum {
    UNCLIPPED_SIZE = ERROR_MESSAGE_SIZE + 8
};

void error_format(struct error *err, enum cause cause, const char *format, ...)
{
    char text[UNCLIPPED_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    err->cause = cause;
    text_copy(err->message, sizeof(err->message), text);
}

void error_prefix(struct error *err, const char *format, ...)
{
    char what[UNCLIPPED_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(what, sizeof(what), format, args);
    va_end(args);
    error_format(err, err->cause, "%s: %s", what, err->message);
}

void error_append(struct error *err, const char *format, ...)
{
    char more[UNCLIPPED_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(more, sizeof(more), format, args);
    va_end(args);
    error_format(err, err->cause, "%s%s", err->message, more);
}

enum cause error_cause(enum status status, const struct error *err)
{
    switch (status) {
    case ST_REFUSED:
        return err->cause;
    case ST_INVALID:
        return CAUSE_BAD_REQUEST;
    case ST_DAMAGED:
        return CAUSE_DAMAGED;
    case ST_FAILED:
        return err->cause == CAUSE_REWOUND ? CAUSE_REWOUND : CAUSE_UNAVAILABLE;
    default:
        return CAUSE_UNAVAILABLE;
    }
}
