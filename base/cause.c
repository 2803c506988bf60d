#include "base/cause.h"

#include "base/text.h"

static const struct {
    const char *name;
    unsigned http_status;
} causes[] = {
    /* An error that names no cause is our own fault, and must never pass for a success. */
    [CAUSE_NONE] = {"internal", 500},
#define X(id, name, http_status, ...) [CAUSE_##id] = {name, http_status},
    CAUSES(X)
#undef X
};

const char *cause_name(enum cause cause)
{
    return causes[cause].name;
}

unsigned cause_http_status(enum cause cause)
{
    return causes[cause].http_status;
}

enum cause cause_named(const char *name)
{
    enum cause cause = COUNT_OF(causes) - 1;

    while (cause != CAUSE_NONE && !text_equals(name, causes[cause].name)) {
        cause--;
    }
    return cause;
}
