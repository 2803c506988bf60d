#include "tests/bench/measures.h"

enum {
    WARM_UP_ROUNDS = 3
};

static void compare_cycle(struct rig *rig, const char *label, size_t bytes, int rounds,
                          double limit)
{
    SCOPED_FREE char *name = mem_printf("s%zu", bytes);
    SCOPED_FREE char *row = mem_printf("Cycle over bare GET + PUT, %s", label);
    SCOPED(sample) sample = {0};
    struct series ours = {0};
    struct series gets = {0};
    struct series posts = {0};
    struct series bare = {0};

    sample_init(&sample, bytes, 1);
    time_write(rig, rig->servers, name, &sample);
    for (int round = -WARM_UP_ROUNDS; round < rounds; round++) {
        struct cycle cycle = time_cycle(rig, rig->servers, name, &sample);
        double bare_ms = time_bare(rig, &sample);

        if (round >= 0) {
            series_add(&ours, cycle.total);
            series_add(&gets, cycle.get);
            series_add(&posts, cycle.post);
            series_add(&bare, bare_ms);
        }
    }
    report(rig, row, series_median(&ours) / series_median(&bare), limit,
           "%.1f ms (GET %.1f, POST %.1f) over %.1f ms; %d rounds", series_median(&ours),
           series_median(&gets), series_median(&posts), series_median(&bare), rounds);
    if (bytes >= MB) {
        SCOPED_FREE char *key = mem_printf("cycle/states/%s/versions/0000000002.zst", name);
        SCOPED_FREE char *stored_row = mem_printf("Stored over sent bytes, %s", label);
        size_t stored = stored_bytes(rig, key);

        report(rig, stored_row, (double)stored / (double)sample.text.len, 0.125, "%zu of %zu",
               stored, sample.text.len);
    }
    server_wait_idle(rig->servers);
}

void measure_cycle(struct rig *rig)
{
    server_start(rig, rig->servers, "cycle", false);
    compare_cycle(rig, "20 KB", 20 * KB, 500, 1.5);
    compare_cycle(rig, "1 MB", MB, 200, 1);
    compare_cycle(rig, "20 MB", 20 * MB, 30, 1);
}

void measure_requests(struct rig *rig)
{
    SCOPED(sample) sample = {0};
    struct series puts = {0};
    struct series gets = {0};
    struct series state_reads = {0};
    unsigned total = 0;

    server_start(rig, rig->servers, "requests", true);
    sample_init(&sample, MB, 1);
    time_write(rig, rig->servers, "app", &sample);
    server_wait_idle(rig->servers);
    proxy_take_tally(rig->proxy);
    for (int round = 0; round < 100; round++) {
        time_cycle(rig, rig->servers, "app", &sample);
        struct proxy_tally tally = proxy_take_tally(rig->proxy);

        series_add(&puts, tally.puts);
        series_add(&gets, tally.others);
        series_add(&state_reads, tally.state_reads);
        total += tally.puts + tally.others;
    }
    server_wait_idle(rig->servers);
    struct proxy_tally later = proxy_take_tally(rig->proxy);
    report(rig, "PUTs in a warm cycle", series_median(&puts), 1,
           "100 cycles made %u requests, and background work %u more", total,
           later.puts + later.others);
    /* LOCK and GET each prove the head and the absence of the next entry; POST proves the head. */
    report(rig, "GETs in a warm cycle", series_median(&gets), 5, "%g carried state",
           series_median(&state_reads));
    rig->missed += series_median(&state_reads) > 0;
}

void measure_size(struct rig *rig)
{
    SCOPED(sample) small = {0};
    SCOPED(sample) large = {0};
    struct series small_ms = {0};
    struct series large_ms = {0};

    server_start(rig, rig->servers, "size", false);
    sample_init(&small, 20 * MB, 1);
    sample_init(&large, 200 * MB, 2);
    time_write(rig, rig->servers, "small", &small);
    time_write(rig, rig->servers, "large", &large);
    for (int round = 0; round < 7; round++) {
        series_add(&small_ms, time_cycle(rig, rig->servers, "small", &small).total);
        series_add(&large_ms, time_cycle(rig, rig->servers, "large", &large).total);
    }
    report_ratio(rig, "Cycle of 200 MB over 20 MB", &large_ms, &small_ms, 11);
}

void measure_diff(struct rig *rig)
{
    SCOPED(sample) sample = {0};
    struct series diff = {0};
    struct series bare = {0};

    server_start(rig, rig->servers, "diff", false);
    sample_init(&sample, 20 * MB, 1);
    time_write(rig, rig->servers, "app", &sample);
    time_write(rig, rig->servers, "app", &sample);
    server_wait_idle(rig->servers);
    for (int round = 0; round < 15; round++) {
        series_add(&diff, time_get(rig, rig->servers, "/v1/states/app/-/diff"));
        series_add(&bare, time_bare(rig, &sample));
    }
    report_ratio(rig, "Diff of two 20 MB states over bare GET + PUT of one", &diff, &bare, 3);
}
