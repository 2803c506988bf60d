#include "backend/auth/throttle.h"
#include "base/mem.h"
#include "tests/support/fake_clock.h"
#include "tests/support/unit.h"

static void pauses_grow_to_a_limit_and_are_forgotten(void **state)
{
    static const int64_t pauses_ms[] = {0, 0, 0, 0, 0, 125, 250, 500, 1000, 2000, 2000, 2000};
    struct fake_clock time;

    (void)state;
    fake_clock_init(&time);
    struct throttle *throttle = throttle_new(&time.clock);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(pauses_ms); i++) {
            SCOPED_FREE char *address = mem_printf("2001:db8::%zu", i + 1);

            assert_int_equal(throttle_note_failure(throttle, address), pauses_ms[i]);
        }
        /* One of them may share its slot, but hardly all. */
        assert_true(throttle_note_failure(throttle, "192.0.2.1") == 0 ||
                    throttle_note_failure(throttle, "192.0.2.2") == 0 ||
                    throttle_note_failure(throttle, "192.0.2.3") == 0);
        time.now_ms += 60000;
    }
    throttle_free(throttle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_grow_to_a_limit_and_are_forgotten),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
