/* The flags that choose entries by who made them, when, and of what kind. */
#pragma once

#include "cli/command.h"

extern const struct flag flag_actor;
extern const struct flag flag_kind;
extern const struct flag flag_since;
extern const struct flag flag_until;

/* Adds those that were given to the query of `*path`. ST_INVALID: a time is wrong. */
enum status filters_add_query(const struct invocation *in, char **path, struct error *err);
