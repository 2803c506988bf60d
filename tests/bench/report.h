/* Medians, and the rows of the benchmark's table. */
#pragma once

#include "tests/bench/rig.h"

enum {
    SERIES_MAX = 1000
};

struct series {
    double values[SERIES_MAX];
    size_t count;
};

void series_add(struct series *series, double value);
double series_median(struct series *series);

void report_heading(void);

/* A row whose target is that `value` is at most `limit`. The format gives its detail. */
void report(struct rig *rig, const char *measure, double value, double limit, const char *format,
            ...) __attribute__((format(printf, 5, 6)));

/* The same for the ratio of two medians. A `limit` of 0 is no target. */
void report_ratio(struct rig *rig, const char *measure, struct series *over, struct series *under,
                  double limit);
