/* The flags that choose entries by who made them, when, of what kind, and from which commit or job.
 */
#pragma once

#include "cli/command.h"

extern const struct flag flag_actor;
extern const struct flag flag_commit;
extern const struct flag flag_job;
extern const struct flag flag_kind;
extern const struct flag flag_since;
extern const struct flag flag_until;

/* Adds those that were given to the query of `*path`. ST_INVALID: a time is wrong. */
enum status filters_add_query(const struct invocation *in, char **path, struct error *err);
void filters_add_all_but_times(const struct invocation *in, char **path);
