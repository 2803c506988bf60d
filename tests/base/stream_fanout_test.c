/* Also runs under ThreadSanitizer. */
#include <sched.h>

#include "base/random.h"
#include "base/stream_fanout.h"
#include "tests/support/unit.h"

enum {
    LONG_BYTES = 3000001
};

static char sent[LONG_BYTES];

struct collector {
    struct buf got;
    size_t len_at_end;
    int ends;
};

static void collect(void *self, struct span bytes)
{
    struct collector *collector = self;

    buf_add(&collector->got, bytes);
}

static void note_end(void *self)
{
    struct collector *collector = self;

    collector->len_at_end = collector->got.len;
    collector->ends++;
}

static struct fanout *feed(struct collector *collectors, size_t count, struct span whole,
                           size_t step)
{
    struct fanout_stage stages[FANOUT_STAGES_MAX] = {0};

    for (size_t i = 0; i < count; i++) {
        stages[i] = (struct fanout_stage){collect, note_end, &collectors[i]};
    }
    struct fanout *fanout = fanout_new(stages, count);
    for (size_t offset = 0; offset < whole.len; offset += step) {
        fanout_add(fanout, span_slice(whole, offset, step));
    }
    return fanout;
}

static void expect_whole(size_t count, size_t size, size_t step)
{
    struct collector collectors[FANOUT_STAGES_MAX] = {0};
    struct span whole = {sent, size};
    struct fanout *fanout = feed(collectors, count, whole, step);

    fanout_finish(fanout);
    for (size_t i = 0; i < count; i++) {
        assert_true(buf_equals(&collectors[i].got, whole));
        assert_int_equal(collectors[i].len_at_end, size);
        assert_int_equal(collectors[i].ends, 1);
        buf_release(&collectors[i].got);
    }
    fanout_free(fanout);
}

static void each_stage_gets_every_byte_in_order_and_then_its_end(void **state)
{
    static const size_t sizes[] = {0, 1, 64 * 1024, 64 * 1024 + 1, 512 * 1024, LONG_BYTES};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        expect_whole(1, sizes[i], 1000);
        expect_whole(2, sizes[i], 64 * 1024);
        expect_whole(FANOUT_STAGES_MAX, sizes[i], 700001);
    }
}

/* Returns the processors that were allowed before. */
static cpu_set_t keep_to_one_processor(void)
{
    cpu_set_t before;
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_getaffinity(0, sizeof(before), &before), 0);
    assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
    return before;
}

static void on_one_processor_the_caller_does_it_all(void **state)
{
    cpu_set_t before = keep_to_one_processor();

    (void)state;
    expect_whole(FANOUT_STAGES_MAX, LONG_BYTES, 1000);
    assert_int_equal(sched_setaffinity(0, sizeof(before), &before), 0);
}

static void the_caller_starts_work_before_it_runs_out_of_room(void **state)
{
    cpu_set_t before = keep_to_one_processor();
    struct collector collector = {0};

    (void)state;
    fanout_free(feed(&collector, 1, (struct span){sent, 256 * 1024}, 1000));
    assert_int_equal(sched_setaffinity(0, sizeof(before), &before), 0);
    assert_true(buf_equals(&collector.got, (struct span){sent, 128 * 1024}));
    buf_release(&collector.got);
}

static void a_stream_that_is_dropped_has_no_end(void **state)
{
    (void)state;
    for (size_t size = 1; size < LONG_BYTES; size *= 5) {
        struct collector collectors[FANOUT_STAGES_MAX] = {0};

        fanout_free(feed(collectors, FANOUT_STAGES_MAX, (struct span){sent, size}, 1000));
        for (size_t i = 0; i < FANOUT_STAGES_MAX; i++) {
            assert_true(buf_equals(&collectors[i].got, (struct span){sent, collectors[i].got.len}));
            assert_int_equal(collectors[i].ends, 0);
            buf_release(&collectors[i].got);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stage_gets_every_byte_in_order_and_then_its_end),
        cmocka_unit_test(on_one_processor_the_caller_does_it_all),
        cmocka_unit_test(the_caller_starts_work_before_it_runs_out_of_room),
        cmocka_unit_test(a_stream_that_is_dropped_has_no_end),
    };

    random_fill(sent, sizeof(sent));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
