/* A point in time, as people type it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Takes RFC 3339; "2026-01-31 09:30:00", "2026-01-31 09:30" and "2026-01-31", perhaps with a zone,
 * and else in UTC; and "2h ago", or just "2h". Tables cut times off at the second, so one that is
 * written as they write it stands for the end of that second.
 * ST_INVALID: the message names `what`. */
enum status moment_parse(const char *text, const char *what, int64_t now_ms, int64_t *time_ms,
                         struct error *err);
