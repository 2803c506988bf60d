/* What a cycle would cost with no server around its work: the steps that must follow each other,
 * with the work on a write spread perfectly over the processors. Redis, signing the payload, and
 * the requests between client and node count as free. */
#include <time.h>
#include <unistd.h>

#include "backend/journal/body.h"
#include "backend/tfstate/summary.h"
#include "tests/bench/measures.h"

enum step {
    STEP_PROBES,
    STEP_UNPACK,
    STEP_CHECK,
    STEP_PUT,
    STEP_COUNT
};

static double used_cpu_ms(void)
{
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6;
}

static void add_to_reader(void *reader, struct span bytes)
{
    tfstate_reader_add(reader, bytes);
}

/* MD5, SHA-256, the scan and zstd. */
static double time_check(struct span text, struct body **body)
{
    double start = used_cpu_ms();
    SCOPED(digest) md5 = {0};
    struct tfstate_reader *reader = tfstate_reader_new(TFSTATE_DEPTH_DEFAULT);

    digest_init(&md5, DIGEST_MD5);
    struct body_writer *writer =
        body_writer_new_with((struct body_extras){&md5, add_to_reader, reader});
    body_writer_add(writer, text);
    *body = body_writer_finish(writer);
    body_writer_free(writer);
    tfstate_reader_free(reader);
    return (used_cpu_ms() - start) / (double)sysconf(_SC_NPROCESSORS_ONLN);
}

static void ignore(void *self, struct span bytes)
{
    (void)self;
    (void)bytes;
}

static double time_unpack(struct body *body)
{
    double start = used_cpu_ms();

    body_visit(body, ignore, NULL);
    return used_cpu_ms() - start;
}

static void compare_floor(struct rig *rig, const char *label, size_t bytes, int rounds)
{
    SCOPED_FREE char *row = mem_printf("Floor of a cycle over bare GET + PUT, %s", label);
    SCOPED(sample) sample = {0};
    struct series steps[STEP_COUNT] = {0};
    struct series bare = {0};
    double medians[STEP_COUNT];
    double total = 0;

    sample_init(&sample, bytes, 1);
    for (int round = 0; round < rounds; round++) {
        SCOPED_FREE char *key = mem_printf("floor/%zu/%d", bytes, round);
        SCOPED_BODY *body = NULL;

        sample_advance(&sample);
        series_add(&steps[STEP_PROBES], time_probe(rig, key) + time_probe(rig, key));
        series_add(&steps[STEP_CHECK], time_check(buf_span(&sample.text), &body));
        series_add(&steps[STEP_UNPACK], time_unpack(body));
        series_add(&steps[STEP_PUT], time_create(rig, key, body->packed));
        series_add(&bare, time_bare(rig, &sample));
    }
    for (size_t i = 0; i < STEP_COUNT; i++) {
        medians[i] = series_median(&steps[i]);
        total += medians[i];
    }
    report(rig, row, total / series_median(&bare), 0,
           "%.1f ms (probes %.1f, unpack %.1f, check and pack %.1f, PUT %.1f) over %.1f ms; %d "
           "rounds",
           total, medians[STEP_PROBES], medians[STEP_UNPACK], medians[STEP_CHECK],
           medians[STEP_PUT], series_median(&bare), rounds);
}

void measure_floor(struct rig *rig)
{
    compare_floor(rig, "1 MB", MB, 100);
    compare_floor(rig, "20 MB", 20 * MB, 15);
}
