/* `audit --follow`: prints new entries until the command is stopped. */
#pragma once

#include "cli/command.h"

extern const struct flag flag_cursor;
extern const struct flag flag_follow;
extern const struct flag flag_interval;

/* Whether one of those flags was given. */
bool audit_follow_is_asked(const struct invocation *in);

/* `query` starts with a question mark, and chooses the states. Returns only if it fails. */
enum status audit_follow(struct invocation *in, const char *query, struct error *err);
