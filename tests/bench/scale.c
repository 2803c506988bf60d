#include "tests/bench/measures.h"

enum {
    LONG_HISTORY = 10000,
    SHORT_HISTORY = 10,
    ROUNDS = 100,
};

/* Against a bare GET + PUT of 20 MB. */
static void compare_query(struct rig *rig, const struct server *server, const char *row,
                          const char *path)
{
    SCOPED(sample) large = {0};
    struct series query = {0};
    struct series bare = {0};

    sample_init(&large, 20 * MB, 1);
    server_wait_idle(server);
    time_get(rig, server, "%s", path);
    for (int round = 0; round < 15; round++) {
        series_add(&query, time_get(rig, server, "%s", path));
        series_add(&bare, time_bare(rig, &large));
    }
    report_ratio(rig, row, &query, &bare, 1);
}

static void write_history(struct rig *rig, const char *name, struct sample *sample, int versions)
{
    sample_init(sample, 20 * KB, 1);
    for (int i = 0; i < versions; i++) {
        time_write(rig, rig->servers, name, sample);
    }
}

static void compare_reads(struct rig *rig, const char *row, const char *before, const char *after)
{
    struct series long_ms = {0};
    struct series short_ms = {0};

    for (int round = 0; round < 3 * ROUNDS; round++) {
        series_add(&long_ms, time_get(rig, rig->servers, "%slong%s", before, after));
        series_add(&short_ms, time_get(rig, rig->servers, "%sshort%s", before, after));
    }
    report_ratio(rig, row, &long_ms, &short_ms, 1.2);
}

/* Each round has a short history of its own, so that it stays short. */
static void compare_writes(struct rig *rig, struct sample *long_one)
{
    struct series long_ms = {0};
    struct series short_ms = {0};

    for (int round = 0; round < ROUNDS; round++) {
        SCOPED_FREE char *name = mem_printf("short%d", round);
        SCOPED(sample) sample = {0};

        write_history(rig, name, &sample, SHORT_HISTORY);
        series_add(&long_ms, time_write(rig, rig->servers, "long", long_one));
        series_add(&short_ms, time_write(rig, rig->servers, name, &sample));
    }
    report_ratio(rig, "Write at 10,000 versions over 10", &long_ms, &short_ms, 1.2);
}

void measure_versions(struct rig *rig)
{
    SCOPED(sample) long_one = {0};
    SCOPED(sample) short_one = {0};

    server_start(rig, rig->servers, "versions", false);
    write_history(rig, "long", &long_one, LONG_HISTORY);
    write_history(rig, "short", &short_one, SHORT_HISTORY);
    compare_query(rig, rig->servers, "Blame over 10,000 versions, over bare GET + PUT of 20 MB",
                  "/v1/states/long/-/blame?address=" SAMPLE_ADDRESS);
    compare_reads(rig, "Read at 10,000 versions over 10", "/state/", "");
    compare_reads(rig, "First page of history at 10,000 versions over 10", "/v1/states/",
                  "/-/versions");
    compare_writes(rig, &long_one);

    /* A store at another address counts as a copy, which the first node there indexes anew. */
    for (int start = 0; start < 2; start++) {
        server_wait_idle(rig->servers);
        server_start(rig, rig->servers, "versions", true);
    }
    server_wait_idle(rig->servers);
    proxy_take_tally(rig->proxy);
    double read_ms = time_get(rig, rig->servers, "/state/long");
    report(rig, "S3 requests in a cold node's first read, 10,000 versions",
           proxy_take_tally(rig->proxy).others, 16, "%.0f ms", read_ms);
}
