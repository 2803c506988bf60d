#include <err.h>
#include <stdatomic.h>
#include <string.h>

#include "tests/bench/measures.h"
#include "tests/support/states.h"

enum {
    CAP_BYTES = 512 << 20,
    LONG_NAME_BYTES = 100 * KB,
    LONG_NAME_INSTANCES = 20000,
};

struct diffs {
    const struct rig *rig;
    const char *from;
    size_t count;
    atomic_size_t done;
    double slowest_cycle_ms;
};

/* The thread after those of the diffs is a client that keeps applying to another state. */
static void diff_or_cycle(void *self, size_t index)
{
    struct diffs *diffs = self;
    const struct rig *rig = diffs->rig;
    SCOPED(sample) sample = {0};

    if (index < diffs->count) {
        time_get(rig, rig->servers, "/v1/states/app/-/diff/values?from=%s", diffs->from);
        diffs->done++;
        return;
    }
    SCOPED_FREE char *name = mem_printf("client%s", diffs->from);
    sample_init(&sample, MB, 2);
    time_write(rig, rig->servers, name, &sample);
    while (diffs->done < diffs->count) {
        double cycle_ms = time_cycle(rig, rig->servers, name, &sample).total;

        diffs->slowest_cycle_ms =
            cycle_ms > diffs->slowest_cycle_ms ? cycle_ms : diffs->slowest_cycle_ms;
        clock_sleep_ms(&system_clock, 100);
    }
}

/* Against nothing, a diff has every value. Against the version before, it has two inventories. */
static void report_diffs(struct rig *rig, size_t count, size_t bytes)
{
    SCOPED_FREE char *prefix = mem_printf("capped-%zu", count);
    SCOPED_FREE char *row =
        mem_printf("Peak MB under 512 MiB, %zu `diff --values` of %zu MB", count, bytes / MB);
    SCOPED(sample) sample = {0};
    struct diffs diffs[] = {{rig, "0", .count = count}, {rig, "1", .count = count}};
    double seconds[COUNT_OF(diffs)];

    server_start(rig, rig->servers, prefix, false);
    sample_init(&sample, bytes, 1);
    time_write(rig, rig->servers, "app", &sample);
    time_write(rig, rig->servers, "app", &sample);
    for (size_t i = 0; i < COUNT_OF(diffs); i++) {
        double start = now_ms();

        run_at_once(count + 1, diff_or_cycle, &diffs[i]);
        seconds[i] = (now_ms() - start) / 1000;
    }
    report(rig, row, server_peak_mb(rig->servers), (double)CAP_BYTES / MB,
           "%.1f s against nothing, %.1f s against the version before; the slowest 1 MB cycles "
           "meanwhile took %.0f and %.0f ms",
           seconds[0], seconds[1], diffs[0].slowest_cycle_ms, diffs[1].slowest_cycle_ms);
}

static void report_long_name(struct rig *rig)
{
    SCOPED_FREE char *name = memset(mem_alloc(LONG_NAME_BYTES + 1), 'n', LONG_NAME_BYTES);
    SCOPED(buf) text = {0};

    states_add_counted(&text, 1, name, LONG_NAME_INSTANCES, "");
    server_start(rig, rig->servers, "capped-name", false);
    write_text(rig, rig->servers, "app", buf_span(&text));
    /* A second node has an index of its own, which is empty. */
    server_start(rig, rig->servers + 1, "capped-name", false);
    server_wait_idle(rig->servers + 1);

    json_auto_t *found = read_json(rig, rig->servers + 1, "/v1/search?q=%5B19999%5D");
    if (json_array_size(json_object_get(found, "resources")) != 1) {
        errx(EXIT_FAILURE, "the index lacks the last instance of the long name");
    }
    report(rig, "Peak MB under 512 MiB, a start on a 100 KB name with 20,000 instances",
           server_peak_mb(rig->servers + 1), (double)CAP_BYTES / MB,
           "a search then finds the last");
    server_stop(rig->servers + 1);
}

void measure_capped(struct rig *rig)
{
    rig->memory_cap_bytes = CAP_BYTES;
    report_diffs(rig, 16, 20 * MB);
    report_diffs(rig, 1, 200 * MB);
    report_long_name(rig);
    rig->memory_cap_bytes = 0;
}
