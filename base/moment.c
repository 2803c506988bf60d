#include "base/moment.h"

#include <string.h>
#include <strings.h>

#include "base/buf.h"
#include "base/units.h"

#define WHOLE_DAY_MS (INT64_C(24) * 60 * 60 * 1000)
#define DATE_LEN (sizeof("2026-01-31") - 1)

static bool parse_ago(const char *text, int64_t now_ms, int64_t *time_ms)
{
    const char *ago = strstr(text, " ago");
    bool suffixed = ago != NULL && strcmp(ago, " ago") == 0;
    SCOPED_FREE char *duration =
        span_dup(span_slice(span_of(text), 0, suffixed ? (size_t)(ago - text) : SIZE_MAX));
    int64_t duration_ms = 0;

    if (!units_parse_duration(duration, &duration_ms)) {
        return false;
    }
    *time_ms = duration_ms < now_ms ? now_ms - duration_ms : 0;
    return true;
}

/* Fills in what RFC 3339 needs. */
static bool parse_calendar(const char *text, enum moment_edge edge, int64_t *time_ms)
{
    if (strlen(text) < DATE_LEN) {
        return false;
    }
    const char *clock = text + DATE_LEN + (text[DATE_LEN] != '\0' && strchr(" Tt", text[DATE_LEN]));
    size_t len = strspn(clock, "0123456789:.");
    const char *zone = clock + len + (clock[len] == ' ');
    const char *filler = len == 0                                          ? "00:00:00"
                         : len == strlen("09:30")                          ? ":00"
                         : len == strlen("09:30:00") && edge == MOMENT_END ? ".999"
                                                                           : "";
    SCOPED_FREE char *full =
        mem_printf("%.10sT%.*s%s%s", text, (int)len, clock, filler,
                   zone[0] == '\0' || strcasecmp(zone, "UTC") == 0 ? "Z" : zone);

    if (!units_parse_time(full, time_ms)) {
        return false;
    }
    *time_ms += len == 0 && edge == MOMENT_DAY_END ? WHOLE_DAY_MS : 0;
    return true;
}

enum status moment_parse(const char *text, const char *what, enum moment_edge edge, int64_t now_ms,
                         int64_t *time_ms, struct error *err)
{
    if (units_parse_time(text, time_ms) || parse_calendar(text, edge, time_ms) ||
        parse_ago(text, now_ms, time_ms)) {
        return ST_OK;
    }
    return error_set(err, ST_INVALID,
                     "%s must be like 2026-01-31T09:30:00+01:00, '2026-01-31 09:30', 2026-01-31 or "
                     "'2h ago'. Without a zone, it is in UTC",
                     what);
}
