/* The names that states get: a mapping, then a prefix. */
#pragma once

#include "migrate/source.h"

struct naming_rule {
    char *from; /* A suggested name or an origin; or, ending in '/', the start of names. */
    char *to;   /* "-" leaves the state out. */
    int line;   /* In the file; 0 if it is from none. */
    bool used;
};

/* Zeroed changes no name. */
struct naming {
    const char *prefix; /* Borrowed. */
    const char *path;   /* Of the file, likewise. */
    struct naming_rule *rules;
    size_t count;
};

void naming_release(struct naming *naming);

/* These read FROM=TO: one, or a file with one on each line, which may have quotes and
 * comments. They fail with ST_INVALID. */
enum status naming_add_rule(struct naming *naming, const char *text, struct error *err);
enum status naming_add_file(struct naming *naming, const char *path, struct error *err);

/* For the caller to free, and not yet checked. NULL: the state is left out.
 * `got_organization`: neither a rule nor a prefix said where it goes, and its organization did. */
char *naming_apply(struct naming *naming, const struct source_state *state, bool *got_organization);

bool naming_renames(const struct naming *naming);

/* ST_INVALID: a rule matched no state, so it is probably mistyped. */
enum status naming_check_used(const struct naming *naming, struct error *err);
