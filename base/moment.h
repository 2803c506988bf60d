/* A point in time, as people type it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Which end of a second or a day is meant, where the text gives no more than that. */
enum moment_edge {
    MOMENT_START,
    MOMENT_END,     /* Of a second, since tables show times to the second. */
    MOMENT_DAY_END, /* Of a day: the midnight after it. */
};

/* Takes RFC 3339; "2026-01-31 09:30:00", "2026-01-31 09:30" and "2026-01-31", perhaps with a zone,
 * and else in UTC; and "2h ago", or just "2h".
 * ST_INVALID: the message names `what`. */
enum status moment_parse(const char *text, const char *what, enum moment_edge edge, int64_t now_ms,
                         int64_t *time_ms, struct error *err);
