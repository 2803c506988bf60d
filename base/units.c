#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/text.h"

#define DIGITS "0123456789"

struct unit {
    const char *suffix;
    int64_t factor;
};

static const struct unit duration_units[] = {
    {"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1},
};

static const struct unit size_units[] = {
    {"", 1},        {"B", 1},         {"K", 1 << 10},     {"KiB", 1 << 10},
    {"M", 1 << 20}, {"MiB", 1 << 20}, {"G", 1 << 30},     {"GiB", 1 << 30},
    {"KB", 1000},   {"MB", 1000000},  {"GB", 1000000000},
};

/* Far above any real quantity, and low enough that sums of a few cannot overflow. */
static const int64_t quantity_max = INT64_C(1) << 53;

struct units_text units_time(int64_t time_ms)
{
    struct units_text out = {""};
    time_t seconds = (time_t)(time_ms < 0 ? 0 : time_ms / 1000);
    struct tm utc = {0};

    gmtime_r(&seconds, &utc);
    size_t len = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", &utc);
    snprintf(out.text + len, sizeof(out.text) - len, ".%03dZ",
             (int)(time_ms < 0 ? 0 : time_ms % 1000));
    return out;
}

struct units_text units_duration(int64_t duration_ms)
{
    struct units_text out = {"0s"};

    for (size_t i = 0; i < COUNT_OF(duration_units); i++) {
        const struct unit *unit = &duration_units[i];

        if (duration_ms < unit->factor) {
            continue;
        }
        int len = snprintf(out.text, sizeof(out.text), "%" PRId64 "%s", duration_ms / unit->factor,
                           unit->suffix);
        int64_t rest = unit->factor > 1000 ? duration_ms % unit->factor / unit[1].factor : 0;
        if (rest > 0) {
            snprintf(out.text + len, sizeof(out.text) - (size_t)len, "%d%s", (int)rest,
                     unit[1].suffix);
        }
        break;
    }
    return out;
}

struct units_text units_size(int64_t bytes)
{
    static const char *const suffixes[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct units_text out;
    double value = (double)bytes;
    size_t i = 0;

    /* From 1023.95, one decimal would show 1024.0. */
    for (; value >= 1023.95 && i + 1 < COUNT_OF(suffixes); i++) {
        value /= 1024;
    }
    snprintf(out.text, sizeof(out.text), "%.*f %s", i > 0, value, suffixes[i]);
    return out;
}

/* Takes one of `choices` off the front of `text`. */
static bool take_mark(const char **text, const char *choices)
{
    bool found = **text != '\0' && strchr(choices, **text) != NULL;

    *text += found;
    return found;
}

/* Takes exactly `len` digits off the front of `text`. */
static bool take_field(const char **text, size_t len, int max, int *field)
{
    int64_t value = 0;

    if (strspn(*text, DIGITS) != len || !text_to_number((struct span){*text, len}, max, &value)) {
        return false;
    }
    *text += len;
    *field = (int)value;
    return true;
}

/* Gives the start of that day, in UTC. */
static bool take_date(const char **text, int64_t *time_s)
{
    int year = 0;
    int month = 0;
    int day = 0;

    if (!take_field(text, 4, 9999, &year) || !take_mark(text, "-") ||
        !take_field(text, 2, 12, &month) || !take_mark(text, "-") ||
        !take_field(text, 2, 31, &day)) {
        return false;
    }
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *time_s = timegm(&parts);
    return parts.tm_mon == month - 1; /* timegm turns February 30 into March. */
}

static bool take_hours_and_minutes(const char **text, int *duration_s)
{
    int hours = 0;
    int minutes = 0;
    bool found = take_field(text, 2, 23, &hours) && take_mark(text, ":") &&
                 take_field(text, 2, 59, &minutes);

    *duration_s = hours * 3600 + minutes * 60;
    return found;
}

static bool take_fraction(const char **text, int *fraction_ms)
{
    size_t digits = strspn(*text, DIGITS);

    for (size_t i = 0; i < 3; i++) {
        *fraction_ms = *fraction_ms * 10 + (i < digits ? (*text)[i] - '0' : 0);
    }
    *text += digits;
    return digits > 0;
}

/* strptime will not do: it takes fields of any width, so that "26" is the year 26. */
bool units_parse_time(const char *text, int64_t *time_ms)
{
    int64_t day_s = 0;
    int minute_s = 0;
    int seconds = 0;
    int fraction_ms = 0;
    int offset_s = 0;

    if (!take_date(&text, &day_s) || !take_mark(&text, "Tt") ||
        !take_hours_and_minutes(&text, &minute_s) || !take_mark(&text, ":") ||
        !take_field(&text, 2, 60, &seconds) ||
        (take_mark(&text, ".") && !take_fraction(&text, &fraction_ms))) {
        return false;
    }
    bool west = text[0] == '-';
    bool zoned = take_mark(&text, "Zz") ||
                 (take_mark(&text, "+-") && take_hours_and_minutes(&text, &offset_s));
    if (!zoned || text[0] != '\0') {
        return false;
    }
    *time_ms = (day_s + minute_s + seconds + (west ? offset_s : -offset_s)) * 1000 + fraction_ms;
    return true;
}

/* Takes a number and its unit off the front of `text`. */
static bool take_quantity(const char **text, const struct unit *units, size_t count, int64_t *value)
{
    struct span number = {*text, strspn(*text, DIGITS)};
    const char *suffix = *text + number.len + strspn(*text + number.len, " ");
    size_t len = strcspn(suffix, DIGITS " ");

    for (size_t i = 0; i < count; i++) {
        if (strlen(units[i].suffix) == len && strncasecmp(suffix, units[i].suffix, len) == 0 &&
            text_to_number(number, quantity_max / units[i].factor, value)) {
            *value *= units[i].factor;
            *text = suffix + len;
            return true;
        }
    }
    return false;
}

bool units_parse_duration(const char *text, int64_t *duration_ms)
{
    int64_t total = 0;

    if (strcmp(text, "0") != 0) {
        do {
            int64_t part = 0;

            if (!take_quantity(&text, duration_units, COUNT_OF(duration_units), &part) ||
                part > quantity_max - total) {
                return false;
            }
            total += part;
        } while (text[0] != '\0');
    }
    *duration_ms = total;
    return true;
}

bool units_parse_size(const char *text, int64_t *bytes)
{
    int64_t value = 0;

    if (!take_quantity(&text, size_units, COUNT_OF(size_units), &value) || text[0] != '\0') {
        return false;
    }
    *bytes = value;
    return true;
}
