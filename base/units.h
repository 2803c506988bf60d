/* Times, durations and sizes as people write and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returned by value, so that `units_size(n).text` can be an argument. */
struct units_text {
    char text[48];
};

/* RFC 3339, in UTC, with milliseconds: 2026-01-31T09:30:00.000Z. */
struct units_text units_time(int64_t time_ms);
/* The two largest units: 250ms, 45s, 2h5m, 3d. */
struct units_text units_duration(int64_t duration_ms);
/* 512 B, 1.5 KiB, 20.0 MiB. */
struct units_text units_size(int64_t bytes);

/* RFC 3339, with any offset and fraction. */
bool units_parse_time(const char *text, int64_t *time_ms);
/* Whole numbers with ms, s, m, h or d, such as 30s or 1h30m; or a bare 0. */
bool units_parse_duration(const char *text, int64_t *duration_ms);
/* A whole number, alone or with B, KiB, MiB, GiB (also K, M, G), KB, MB or GB. */
bool units_parse_size(const char *text, int64_t *bytes);
