#include "base/clock.h"

#include "tests/support/fake_clock.h"
#include "tests/support/unit.h"

static void pauses_grow_to_a_second_and_end_at_the_limit(void **state)
{
    struct fake_clock fake;
    int64_t longest_ms = 20;

    (void)state;
    fake_clock_init(&fake);
    int64_t deadline_ms = fake.now_ms + 30000;
    struct backoff backoff = backoff_start(&fake.clock, 30000);
    for (int64_t before_ms = fake.now_ms; backoff_pause(&backoff); before_ms = fake.now_ms) {
        int64_t shortest_ms = fake.now_ms == deadline_ms ? 1 : longest_ms / 2;

        assert_in_range(fake.now_ms - before_ms, shortest_ms, longest_ms);
        longest_ms = longest_ms < 500 ? 2 * longest_ms : 1000;
    }
    assert_int_equal(fake.now_ms, deadline_ms);
}

static void no_time_means_no_pause(void **state)
{
    struct backoff backoff = backoff_start(&system_clock, 0);

    (void)state;
    assert_false(backoff_pause(&backoff));
}

static void system_clock_sleeps_at_least_as_asked(void **state)
{
    int64_t before_ms = clock_steady_ms(&system_clock);

    (void)state;
    clock_sleep_ms(&system_clock, 5);
    assert_true(clock_steady_ms(&system_clock) - before_ms >= 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_grow_to_a_second_and_end_at_the_limit),
        cmocka_unit_test(no_time_means_no_pause),
        cmocka_unit_test(system_clock_sleeps_at_least_as_asked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
