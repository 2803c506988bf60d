/* What a caller may do, and to which states. docs/reference/access.md has the table of roles. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/doc.h"
#include "base/error.h"

/* Each is named after what the weakest role that has it adds. No role has 0. */
enum action {
    ACTION_OUTPUTS = 1,
    ACTION_AUDIT, /* See records and locks, and never a value. */
    ACTION_READ,
    ACTION_LOCK,  /* Also release one's own lock. */
    ACTION_WRITE, /* Also force a client's lock. */
    ACTION_ADMIN,
    ACTION_AGENT, /* Work on remote runs. No other role has it, and it has no other. */
};

/* The weakest role that may do it. */
const char *action_role(enum action action);

struct grant {
    enum action role; /* By the action that it adds. */
    char *pattern;    /* A state's name; or, ending in an asterisk, how names start. */
};

/* Zeroed, it allows nothing. */
struct grants {
    struct grant *items;
    size_t count;
};

void grants_release(struct grants *grants);

/* Adds ROLE:PATTERN, unless the set has it.
 * ST_INVALID: the message says what is wrong, and quotes nothing of `text`. */
enum status grants_add(struct grants *grants, const char *text, struct error *err);

/* The same, for each string in a JSON list. */
enum status grants_add_list(struct grants *grants, const json_t *list, struct error *err);

/* A JSON list of ROLE:PATTERN. */
json_t *grants_describe(const struct grants *grants);

/* Whether any grant has that very role. */
bool grants_have_role(const struct grants *grants, enum action role);

/* A NULL `name` stands for the whole server, which only the pattern for all states covers.
 * A `name` that is a pattern is allowed only if all that it covers is. */
bool grants_allow(const struct grants *grants, enum action action, const char *name);
