#include <err.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tests/bench/measures.h"

enum {
    FEW_CLIENTS = 16,
    MANY_CLIENTS = 256,
    ROUND_MS = 4000,
};

struct task {
    pthread_t thread;
    void (*work)(void *self, size_t index);
    void *self;
    size_t index;
};

static void *run_task(void *argument)
{
    struct task *task = argument;

    task->work(task->self, task->index);
    return NULL;
}

void run_at_once(size_t count, void (*work)(void *self, size_t index), void *self)
{
    SCOPED_FREE struct task *tasks = mem_alloc(count * sizeof(*tasks));

    for (size_t i = 0; i < count; i++) {
        tasks[i] = (struct task){.work = work, .self = self, .index = i};
        if (pthread_create(&tasks[i].thread, NULL, run_task, &tasks[i]) != 0) {
            errx(EXIT_FAILURE, "cannot start %zu threads", count);
        }
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(tasks[i].thread, NULL);
    }
}

/* Clients that each have a state of their own. */
struct crowd {
    const struct rig *rig;
    size_t bytes;
    struct sample samples[MANY_CLIENTS];
    double until_ms;
    atomic_uint cycles;
};

static void crowd_release(struct crowd *crowd)
{
    for (size_t i = 0; i < MANY_CLIENTS; i++) {
        sample_release(&crowd->samples[i]);
    }
}

static void write_first(void *self, size_t index)
{
    struct crowd *crowd = self;
    SCOPED_FREE char *name = mem_printf("c%zu", index);

    sample_init(&crowd->samples[index], crowd->bytes, (int64_t)index);
    time_write(crowd->rig, crowd->rig->servers, name, &crowd->samples[index]);
}

static void keep_cycling(void *self, size_t index)
{
    struct crowd *crowd = self;
    SCOPED_FREE char *name = mem_printf("c%zu", index);

    do {
        time_cycle(crowd->rig, crowd->rig->servers, name, &crowd->samples[index]);
        crowd->cycles++;
    } while (now_ms() < crowd->until_ms);
}

static double cycles_per_second(struct crowd *crowd, size_t clients, double duration_ms)
{
    double start = now_ms();

    crowd->cycles = 0;
    crowd->until_ms = start + duration_ms;
    run_at_once(clients, keep_cycling, crowd);
    return crowd->cycles * 1000.0 / (now_ms() - start);
}

static void report_peak(struct rig *rig, const char *row, size_t clients, size_t bytes,
                        double duration_ms)
{
    SCOPED_FREE char *prefix = mem_printf("memory-%zu", clients);
    SCOPED(crowd) crowd = {.rig = rig, .bytes = bytes};

    server_start(rig, rig->servers, prefix, false);
    run_at_once(clients, write_first, &crowd);
    cycles_per_second(&crowd, clients, duration_ms);
    server_wait_idle(rig->servers);
    report(rig, row, server_peak_mb(rig->servers), 150, "%u cycles, and the background work",
           crowd.cycles);
}

static void report_cloud_peak(struct rig *rig)
{
    SCOPED(sample) sample = {0};

    sample_init(&sample, 200 * MB, 1);
    server_start(rig, rig->servers, "cloud", false);
    time_cloud_cycle(rig, rig->servers, &sample);
    double cycle_ms = time_cloud_cycle(rig, rig->servers, &sample);
    server_wait_idle(rig->servers);
    report(rig, "Peak MB, one 200 MB state through the cloud API", server_peak_mb(rig->servers),
           150, "2 cycles, the second in %.0f ms, and the background work", cycle_ms);
}

void measure_memory(struct rig *rig)
{
    server_start(rig, rig->servers, "idle", false);
    server_wait_idle(rig->servers);
    report(rig, "Peak MB, idle", server_peak_mb(rig->servers), 25, "shared libraries included");
    report_peak(rig, "Peak MB, 16 clients on 20 MB states", FEW_CLIENTS, 20 * MB, 2 * ROUND_MS);
    report_peak(rig, "Peak MB, one 500 MB state", 1, 500 * MB, ROUND_MS);
    report_cloud_peak(rig);
}

void measure_clients(struct rig *rig)
{
    SCOPED(crowd) crowd = {.rig = rig, .bytes = 20 * KB};
    struct series few = {0};
    struct series many = {0};

    server_start(rig, rig->servers, "clients", false);
    run_at_once(MANY_CLIENTS, write_first, &crowd);
    for (int round = 0; round < 6; round++) {
        /* Both go first as often, since the store slows as it fills. */
        for (int turn = round; turn < round + 2; turn++) {
            series_add(
                turn % 2 == 0 ? &few : &many,
                cycles_per_second(&crowd, turn % 2 == 0 ? FEW_CLIENTS : MANY_CLIENTS, ROUND_MS));
        }
    }
    report(rig, "Throughput of 16 clients over 256", series_median(&few) / series_median(&many), 1,
           "%.0f over %.0f cycles a second, 20 KB; no request failed", series_median(&few),
           series_median(&many));
}
