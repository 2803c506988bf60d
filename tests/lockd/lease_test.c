#include "lockd/lease.h"

#include "tests/support/lock_fixture.h"

enum {
    TTL_MS = 30
};

static bool is_just_renewed(struct lock_fixture *fx)
{
    assert_held_by(fx, "a", "1");
    return fx->holder.idle_ms == 0;
}

static void lock_outlives_its_ttl_until_the_lease_ends(void **state)
{
    struct lock_fixture *fx = *state;
    char name[] = "a";

    lock_fixture_open_folder(fx);
    assert_status(fx, locks_take(fx->locks, KEY("a", "1"), "", TTL_MS, &fx->holder, &fx->err),
                  ST_OK);
    struct lease *lease = lease_new(fx->locks, KEY(name, "1"), TTL_MS);
    name[0] = '?';
    for (int i = 0; i < 5; i++) {
        fx->fake.now_ms += TTL_MS - 1;
        WAIT_UNTIL(is_just_renewed(fx));
    }
    lease_free(lease);
    assert_held_by(fx, "a", "1");
    fx->fake.now_ms += TTL_MS;
    assert_held_by(fx, "a", NULL);
}

static enum status count_and_fail(void *self, const struct locks_call *call, struct error *err)
{
    *(atomic_int *)self += call->verb == LOCK_RENEW;
    return error_set(err, ST_UNAVAILABLE, "down");
}

static atomic_int *open_failing(struct lock_fixture *fx)
{
    static const struct locks_driver failing = {.call = count_and_fail, .free = free};
    atomic_int *renewals = mem_alloc(sizeof(*renewals));

    fx->locks = locks_new(&failing, renewals, "failing");
    return renewals;
}

static void failed_renewal_does_not_end_the_lease(void **state)
{
    struct lock_fixture *fx = *state;
    atomic_int *renewals = open_failing(fx);
    struct lease *lease = lease_new(fx->locks, KEY("a", "1"), 1);

    WAIT_UNTIL(*renewals >= 3);
    lease_free(lease);
}

static void ending_does_not_wait_for_the_next_renewal(void **state)
{
    struct lock_fixture *fx = *state;
    atomic_int *renewals = open_failing(fx);

    lease_free(lease_new(fx->locks, KEY("a", "1"), INT64_MAX));
    lease_free(lease_new(fx->locks, KEY("a", "1"), 0));
    assert_int_equal(*renewals, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOCK_TEST(lock_outlives_its_ttl_until_the_lease_ends),
        LOCK_TEST(failed_renewal_does_not_end_the_lease),
        LOCK_TEST(ending_does_not_wait_for_the_next_renewal),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
