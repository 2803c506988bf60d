/* Also runs under ThreadSanitizer. */

#include "base/budget.h"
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

static void without_a_second_thread_the_caller_does_it_all(void **state)
{
    struct budget *budget =
        budget_new(&(struct budget_options){.bytes = 1 << 30, .threads_max = 0});
    struct budget_account *account = budget_account_new(budget, BUDGET_UPLOAD);

    (void)state;
    {
        BUDGET_SCOPE(account);
        expect_whole(FANOUT_STAGES_MAX, LONG_BYTES, 1000);
    }
    budget_account_free(account);
    budget_free(budget);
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
        cmocka_unit_test(without_a_second_thread_the_caller_does_it_all),
        cmocka_unit_test(a_stream_that_is_dropped_has_no_end),
    };

    random_fill(sent, sizeof(sent));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
