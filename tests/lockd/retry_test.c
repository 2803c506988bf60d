#include "lockd/retry.h"

#include <stdio.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "tests/support/lock_fixture.h"

enum {
    WAIT_MS = 30000
};

/* File locks are unavailable while their folder is away. A pause can bring it back. */
struct outage {
    struct lock_fixture *fx;
    struct locks *inner;
    struct clock clock;
    char *away;
    int pauses_left;
    int64_t waited_ms;
};

static int64_t outage_now_ms(void *self)
{
    return ((struct outage *)self)->waited_ms;
}

static void outage_sleep_ms(void *self, int64_t duration_ms)
{
    struct outage *outage = self;

    outage->waited_ms += duration_ms;
    if (--outage->pauses_left == 0) {
        assert_int_equal(rename(outage->away, outage->fx->folder), 0);
    }
}

static void outage_init(struct outage *outage, struct lock_fixture *fx)
{
    lock_fixture_open_folder(fx);
    *outage = (struct outage){.fx = fx,
                              .inner = fx->locks,
                              .clock = {outage_now_ms, outage_now_ms, outage_sleep_ms, outage},
                              .away = mem_printf("%s.away", fx->folder)};
    fx->locks = locks_retrying(outage->inner, &outage->clock, WAIT_MS);
}

static void outage_begin(struct outage *outage, int pauses)
{
    outage->pauses_left = pauses;
    assert_int_equal(rename(outage->fx->folder, outage->away), 0);
}

static void outage_release(struct outage *outage)
{
    if (access(outage->away, F_OK) == 0) {
        assert_int_equal(rename(outage->away, outage->fx->folder), 0);
    }
    locks_free(outage->inner);
    free(outage->away);
}

static void each_call_waits_out_an_outage(void **state)
{
    struct lock_fixture *fx = *state;
    SCOPED(outage) outage;

    outage_init(&outage, fx);
    outage_begin(&outage, 3);
    assert_status(fx, lock_fixture_take(fx, "a", "1"), ST_OK);
    outage_begin(&outage, 3);
    assert_status(fx, locks_set_base(fx->locks, KEY("a", "1"), 5, 0, &fx->holder, &fx->err), ST_OK);
    outage_begin(&outage, 3);
    assert_status(fx, locks_renew(fx->locks, KEY("a", "1"), 0, &fx->err), ST_OK);
    outage_begin(&outage, 3);
    assert_held_by(fx, "a", "1");
    outage_begin(&outage, 3);
    assert_status(fx, locks_list(fx->locks, &fx->list, &fx->err), ST_OK);
    assert_int_equal(fx->list.items[0].base, 5);
    outage_begin(&outage, 3);
    assert_status(fx, locks_release(fx->locks, KEY("a", "1"), LOCK_RELEASE_ALWAYS, &fx->err),
                  ST_OK);
}

static void gives_up_when_the_time_is_over(void **state)
{
    struct lock_fixture *fx = *state;
    SCOPED(outage) outage;

    outage_init(&outage, fx);
    outage_begin(&outage, -1);
    assert_status(fx, lock_fixture_take(fx, "a", "1"), ST_UNAVAILABLE);
    assert_int_equal(outage.waited_ms, WAIT_MS);
    assert_contains(fx->err.message, "is gone");
    assert_contains(fx->err.message, "(tried for 30s)");
}

static void ping_and_inspect_try_once(void **state)
{
    struct lock_fixture *fx = *state;
    SCOPED(outage) outage;

    outage_init(&outage, fx);
    outage_begin(&outage, 1);
    assert_status(fx, locks_ping(fx->locks, &fx->err), ST_UNAVAILABLE);
    assert_finding(fx, "locks.folder", FINDING_FAILURE, "is gone");
}

static void refusals_and_lasting_failures_are_not_retried(void **state)
{
    struct lock_fixture *fx = *state;
    SCOPED_FREE char *path =
        mem_printf("%s/%s.lock", fx->folder, sha256_to_hex(sha256_of(SPAN("a"))).text);
    SCOPED(outage) outage;

    outage_init(&outage, fx);
    assert_held_by(fx, "a", NULL);
    assert_status(fx, lock_fixture_take(fx, "a", "1"), ST_OK);
    assert_status(fx, lock_fixture_take(fx, "a", "2"), ST_LOCKED);
    assert_status(fx, file_replace(path, fx->folder, SPAN("?"), &fx->err), ST_OK);
    assert_all_calls_fail(fx, ST_FAILED, "damaged");
    assert_int_equal(outage.waited_ms, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOCK_TEST(each_call_waits_out_an_outage),
        LOCK_TEST(gives_up_when_the_time_is_over),
        LOCK_TEST(ping_and_inspect_try_once),
        LOCK_TEST(refusals_and_lasting_failures_are_not_retried),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
