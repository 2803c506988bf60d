#include "tests/bench/report.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

void series_add(struct series *series, double value)
{
    assert(series->count < SERIES_MAX);
    series->values[series->count++] = value;
}

static int compare_values(const void *a, const void *b)
{
    double difference = *(const double *)a - *(const double *)b;

    return (difference > 0) - (difference < 0);
}

double series_median(struct series *series)
{
    qsort(series->values, series->count, sizeof(double), compare_values);
    return (series->values[(series->count - 1) / 2] + series->values[series->count / 2]) / 2;
}

void report_heading(void)
{
    puts("| Measure | Result | At most | Detail |\n|---|---|---|---|");
}

void report(struct rig *rig, const char *measure, double value, double limit, const char *format,
            ...)
{
    bool missed = limit > 0 && value > limit;
    va_list args;

    printf("| %s | %.3g%s | ", measure, value, missed ? " **missed**" : "");
    if (limit > 0) {
        printf("%g ", limit);
    }
    fputs("| ", stdout);
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    puts(" |");
    fflush(stdout);
    rig->missed += missed;
}

void report_ratio(struct rig *rig, const char *measure, struct series *over, struct series *under,
                  double limit)
{
    double a = series_median(over);
    double b = series_median(under);

    report(rig, measure, a / b, limit, "%.*f ms over %.*f ms; %zu rounds", a < 100 ? 2 : 0, a,
           b < 100 ? 2 : 0, b, over->count);
}
