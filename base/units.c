#include "base/units.h"

#include <ctype.h>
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

/* Whether `text` starts like `shape`, in which 9 is any digit. Letter case does not matter. */
static bool starts_like(const char *text, const char *shape)
{
    for (; *shape != '\0'; shape++, text++) {
        if (*shape == '9' ? !isdigit((unsigned char)*text)
                          : toupper((unsigned char)*text) != *shape) {
            return false;
        }
    }
    return true;
}

/* Takes "Z", "+01:00" or "-01:00", with nothing after it. */
static bool parse_zone(const char *text, int *offset_s)
{
    struct tm zone = {0};
    bool is_offset = (starts_like(text, "+99:99") || starts_like(text, "-99:99")) &&
                     text_equals(strptime(text + 1, "%H:%M", &zone), "");

    *offset_s = (text[0] == '-' ? -1 : 1) * (zone.tm_hour * 3600 + zone.tm_min * 60);
    return is_offset || strcasecmp(text, "Z") == 0;
}

bool units_parse_time(const char *text, int64_t *time_ms)
{
    struct tm date = {0};
    struct tm clock = {0};
    int fraction_ms = 0;
    int offset_s = 0;
    /* By itself, strptime takes fields of any width, so that "26" would be the year 26. */
    const char *rest =
        starts_like(text, "9999-99-99T99:99:99") ? strptime(text, "%F", &date) : NULL;

    rest = rest != NULL && starts_like(rest, "T") ? strptime(rest + 1, "%T", &clock) : NULL;
    if (rest != NULL && starts_like(rest, ".9")) {
        size_t digits = strspn(++rest, DIGITS);

        for (size_t i = 0; i < 3; i++) {
            fraction_ms = fraction_ms * 10 + (i < digits ? rest[i] - '0' : 0);
        }
        rest += digits;
    }
    int day = date.tm_mday;
    int64_t day_s = timegm(&date); /* This turns February 30 into a day of March. */
    if (rest == NULL || date.tm_mday != day || clock.tm_sec > 60 || !parse_zone(rest, &offset_s)) {
        return false;
    }
    int clock_s = clock.tm_hour * 3600 + clock.tm_min * 60 + clock.tm_sec;
    *time_ms = (day_s + clock_s - offset_s) * 1000 + fraction_ms;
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
