/* The contract of locks.h, against every driver. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/support/lock_fixture.h"

enum {
    HOUR_MS = 3600 * 1000,
    RACERS = 16,
    ROUNDS = 10
};

/* Lets at least this much time pass on the lock service's clock. */
static void pass_time(struct lock_fixture *fx, int64_t duration_ms)
{
    clock_sleep_ms(fx->service_count == 0 ? &fx->fake.clock : &system_clock, duration_ms + 1);
}

static enum status take_for(struct lock_fixture *fx, const char *id, int64_t ttl_ms)
{
    return locks_take(fx->locks, KEY("a", id), id, ttl_ms, &fx->holder, &fx->err);
}

static enum status set_base(struct lock_fixture *fx, const char *id, int64_t base, int64_t ttl_ms)
{
    return locks_set_base(fx->locks, KEY("a", id), base, ttl_ms, &fx->holder, &fx->err);
}

static enum status renew(struct lock_fixture *fx, const char *id, int64_t ttl_ms)
{
    return locks_renew(fx->locks, KEY("a", id), ttl_ms, &fx->err);
}

static enum status release(struct lock_fixture *fx, const char *id, enum lock_release when)
{
    return locks_release(fx->locks, KEY("a", id), when, &fx->err);
}

static void assert_listed(struct lock_fixture *fx, size_t count)
{
    assert_status(fx, locks_list(fx->locks, &fx->list, &fx->err), ST_OK);
    assert_int_equal(fx->list.count, count);
}

static void nothing_is_held_at_first_or_after_a_ping(void **state)
{
    struct lock_fixture *fx = *state;

    assert_status(fx, locks_ping(fx->locks, &fx->err), ST_OK);
    assert_listed(fx, 0);
    assert_held_by(fx, "a", NULL);
    assert_status(fx, set_base(fx, "1", 1, 0), ST_ABSENT);
    assert_status(fx, renew(fx, "1", 0), ST_ABSENT);
    assert_status(fx, release(fx, "1", LOCK_RELEASE_ALWAYS), ST_ABSENT);
}

static void another_id_sees_the_holder_and_changes_nothing(void **state)
{
    struct lock_fixture *fx = *state;

    assert_status(fx, take_for(fx, "1", 0), ST_OK);
    lock_release(&fx->holder);
    assert_status(fx, take_for(fx, "2", 1), ST_LOCKED);
    assert_status(fx, set_base(fx, "2", 7, 1), ST_ABSENT);
    assert_status(fx, renew(fx, "2", 1), ST_ABSENT);
    assert_string_equal(fx->holder.id, "1");
    assert_string_equal(fx->holder.info, "1");
    assert_status(fx, release(fx, "2", LOCK_RELEASE_ALWAYS), ST_LOCKED);
    assert_status(fx, release(fx, "", LOCK_RELEASE_WITHOUT_BASE), ST_LOCKED);
    pass_time(fx, 1);
    assert_held_by(fx, "a", "1");
    assert_int_equal(fx->holder.base, LOCK_NO_BASE);
}

static void repeated_take_changes_nothing(void **state)
{
    struct lock_fixture *fx = *state;

    assert_status(fx, take_for(fx, "1", 0), ST_OK);
    int64_t taken_ms = fx->holder.taken_ms;
    assert_status(fx, set_base(fx, "1", 4, 0), ST_OK);
    pass_time(fx, 1);
    assert_status(fx, locks_take(fx->locks, KEY("a", "1"), "new", 1, &fx->holder, &fx->err), ST_OK);
    assert_int_equal(fx->holder.base, 4);
    pass_time(fx, 1);
    assert_held_by(fx, "a", "1");
    assert_string_equal(fx->holder.info, "1");
    assert_int_equal(fx->holder.taken_ms, taken_ms);
}

static void base_is_set_once_and_exactly(void **state)
{
    struct lock_fixture *fx = *state;
    const int64_t bases[] = {0, 1, INT64_MAX};

    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        assert_status(fx, take_for(fx, "1", 0), ST_OK);
        assert_int_equal(fx->holder.base, LOCK_NO_BASE);
        assert_status(fx, set_base(fx, "1", bases[i], 0), ST_OK);
        assert_int_equal(fx->holder.base, bases[i]);
        assert_status(fx, set_base(fx, "1", 9, 1), ST_OK);
        pass_time(fx, 1);
        assert_held_by(fx, "a", "1");
        assert_int_equal(fx->holder.base, bases[i]);
        assert_status(fx, release(fx, "1", LOCK_RELEASE_ALWAYS), ST_OK);
    }
}

static void release_can_spare_a_lock_with_a_base(void **state)
{
    struct lock_fixture *fx = *state;

    assert_status(fx, take_for(fx, "1", 0), ST_OK);
    assert_status(fx, release(fx, "1", LOCK_RELEASE_WITHOUT_BASE), ST_OK);
    assert_status(fx, take_for(fx, "2", 0), ST_OK);
    assert_status(fx, set_base(fx, "2", 0, 0), ST_OK);
    assert_status(fx, release(fx, "2", LOCK_RELEASE_WITHOUT_BASE), ST_LOCKED);
    assert_status(fx, release(fx, "2", LOCK_RELEASE_ALWAYS), ST_OK);
    assert_status(fx, release(fx, "2", LOCK_RELEASE_ALWAYS), ST_ABSENT);
}

static void lapsed_lock_is_not_held(void **state)
{
    struct lock_fixture *fx = *state;

    for (int call = 0; call < 5; call++) {
        assert_status(fx, take_for(fx, "1", 1), ST_OK);
        pass_time(fx, 1);
        if (call == 0) {
            assert_listed(fx, 0);
        }
        assert_status(fx,
                      call == 1   ? renew(fx, "1", 0)
                      : call == 2 ? set_base(fx, "1", 1, 0)
                      : call == 3 ? release(fx, "1", LOCK_RELEASE_ALWAYS)
                                  : locks_get(fx->locks, "a", &fx->holder, &fx->err),
                      ST_ABSENT);
    }
}

static void base_and_renewal_can_shorten_a_life(void **state)
{
    struct lock_fixture *fx = *state;

    assert_status(fx, take_for(fx, "1", HOUR_MS), ST_OK);
    assert_status(fx, set_base(fx, "1", 3, 1), ST_OK);
    pass_time(fx, 1);
    assert_status(fx, take_for(fx, "2", INT64_MAX), ST_OK);
    assert_int_equal(fx->holder.base, LOCK_NO_BASE);
    assert_status(fx, renew(fx, "2", 1), ST_OK);
    pass_time(fx, 1);
    assert_held_by(fx, "a", NULL);
}

static void base_and_renewal_can_prolong_a_life(void **state)
{
    struct lock_fixture *fx = *state;

    for (int by_base = 0; by_base < 2; by_base++) {
        enum status status = ST_ABSENT;
        int64_t ttl_ms = 10;

        /* On a slow machine it lapses first; then a longer life is tried. */
        while (status == ST_ABSENT && ttl_ms < PATIENCE_MS) {
            ttl_ms *= 2;
            assert_status(fx, take_for(fx, "1", ttl_ms), ST_OK);
            status = by_base ? set_base(fx, "1", 1, 0) : renew(fx, "1", HOUR_MS);
        }
        pass_time(fx, ttl_ms);
        assert_status(fx, release(fx, "1", LOCK_RELEASE_ALWAYS), ST_OK);
    }
}

static void renewal_resets_idle_time_but_not_age(void **state)
{
    struct lock_fixture *fx = *state;

    assert_status(fx, take_for(fx, "1", 0), ST_OK);
    assert_int_equal(fx->holder.age_ms, 0);
    assert_true(fx->holder.taken_ms > INT64_C(1700000000000));
    pass_time(fx, 20);
    assert_held_by(fx, "a", "1");
    assert_true(fx->holder.age_ms >= 20);
    assert_int_equal(fx->holder.idle_ms, fx->holder.age_ms);
    assert_status(fx, renew(fx, "1", 0), ST_OK);
    assert_listed(fx, 1);
    assert_true(fx->list.items[0].age_ms - fx->list.items[0].idle_ms >= 20);
}

static void odd_names_are_distinct_and_listed_by_bytes(void **state)
{
    struct lock_fixture *fx = *state;
    char longest[256] = "";
    const char *names[] = {"*",   "../a",  "A",     "a",    "a b", "a%2Fb",
                           "a/b", "guard", longest, "{a}:", "é"};

    memset(longest, 'x', sizeof(longest) - 1);
    for (size_t i = COUNT_OF(names); i-- > 0;) {
        assert_status(fx, lock_fixture_take(fx, names[i], names[i]), ST_OK);
    }
    assert_listed(fx, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_string_equal(fx->list.items[i].name, names[i]);
        assert_string_equal(fx->list.items[i].id, names[i]);
        assert_string_equal(fx->list.items[i].info, "info");
    }
}

static void id_and_info_come_back_byte_for_byte(void **state)
{
    struct lock_fixture *fx = *state;
    const char *id = "\xff%41\"\\\r\n";
    SCOPED(buf) info = {0};

    for (int i = 0; i < 300000; i++) {
        buf_add_char(&info, (char)(1 + i % 255));
    }
    assert_status(
        fx, locks_take(fx->locks, KEY("a", id), buf_text(&info), 0, &fx->holder, &fx->err), ST_OK);
    assert_status(fx, renew(fx, id, 0), ST_OK);
    assert_held_by(fx, "a", id);
    assert_true(buf_equals(&info, span_of(fx->holder.info)));
}

struct race {
    struct locks *locks;
    pthread_barrier_t barrier;
    atomic_int next_racer;
    atomic_int faults;
    atomic_int takes[ROUNDS];
    atomic_int bases_set[ROUNDS];
    atomic_int releases[ROUNDS];
};

static void tally(struct race *race, atomic_int *wins, enum status status, enum status loss)
{
    *wins += status == ST_OK;
    race->faults += status != ST_OK && status != loss;
}

/* All take with their own ID; then all set a base, and release, with the winner's. */
static void *run_racer(void *self)
{
    struct race *race = self;
    int me = race->next_racer++;
    SCOPED_FREE char *id = mem_printf("%d", me);
    struct error err;

    for (int round = 0; round < ROUNDS; round++) {
        SCOPED(lock) winner = {0};
        SCOPED(lock) based = {0};

        pthread_barrier_wait(&race->barrier);
        tally(race, &race->takes[round],
              locks_take(race->locks, KEY("a", id), "", 0, &winner, &err), ST_LOCKED);
        struct lock_key key = {"a", winner.id == NULL ? "" : winner.id};
        pthread_barrier_wait(&race->barrier);
        race->faults += locks_set_base(race->locks, key, me, 0, &based, &err) != ST_OK;
        race->bases_set[round] += based.base == me;
        pthread_barrier_wait(&race->barrier);
        tally(race, &race->releases[round],
              locks_release(race->locks, key, LOCK_RELEASE_ALWAYS, &err), ST_ABSENT);
    }
    return NULL;
}

static void every_race_has_one_winner(void **state)
{
    struct lock_fixture *fx = *state;
    struct race race = {.locks = fx->locks};
    pthread_t threads[RACERS];

    pthread_barrier_init(&race.barrier, NULL, RACERS);
    for (size_t i = 0; i < RACERS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, run_racer, &race), 0);
    }
    for (size_t i = 0; i < RACERS; i++) {
        pthread_join(threads[i], NULL);
    }
    pthread_barrier_destroy(&race.barrier);
    assert_int_equal(race.faults, 0);
    for (size_t round = 0; round < ROUNDS; round++) {
        assert_int_equal(race.takes[round], 1);
        assert_int_equal(race.bases_set[round], 1);
        assert_int_equal(race.releases[round], 1);
    }
}

/* The tests of one driver share its fixture. */
static int release_all(void **state)
{
    struct lock_fixture *fx = *state;
    enum status status = locks_list(fx->locks, &fx->list, &fx->err);

    for (size_t i = 0; i < fx->list.count && status == ST_OK; i++) {
        const struct lock *lock = &fx->list.items[i];

        status = locks_release(fx->locks, KEY(lock->name, lock->id), LOCK_RELEASE_ALWAYS, &fx->err);
    }
    return status != ST_OK;
}

static void witness_is_replaced_only_if_unchanged_and_comes_with_a_lock(void **state)
{
    struct lock_fixture *fx = *state;
    struct witness_slot slot = {.name = "scope states/a%2Fb/versions"};
    struct witness_slot stale = slot;
    struct witness_slot beside = slot;
    struct locks_call get = {LOCK_GET, .key.name = "a", .holder = &fx->holder, .witness = &beside};
    SCOPED(strings) names = {0};

    assert_status(fx, locks_witness(fx->locks, &slot, NULL, &fx->err), ST_OK);
    assert_true(slot.answered);
    assert_string_equal(slot.text, "");
    assert_status(fx, locks_witness(fx->locks, &slot, "first", &fx->err), ST_OK);
    assert_status(fx, locks_witness(fx->locks, &stale, "rival", &fx->err), ST_OK);
    assert_string_equal(stale.text, "first");
    assert_status(fx, locks_witness(fx->locks, &slot, "second", &fx->err), ST_OK);

    assert_status(fx, locks_call(fx->locks, &get, &fx->err), ST_ABSENT);
    assert_string_equal(beside.text, "second");
    assert_status(fx, locks_list_witnesses(fx->locks, &names, &fx->err), ST_OK);
    assert_int_equal(names.count, 1);
    assert_string_equal(names.items[0], slot.name);
}

static int with_files(void **state)
{
    lock_fixture_set_up(state);
    lock_fixture_open_folder(*state);
    return 0;
}

static int with_plain(void **state, const char *kind)
{
    lock_fixture_set_up(state);
    struct service *server = lock_fixture_service(*state, kind);
    service_start(server, NULL);
    lock_fixture_connect(*state, "redis://127.0.0.1:%d", service_port(server));
    return 0;
}

static int with_redis(void **state)
{
    return with_plain(state, "redis");
}

static int with_valkey(void **state)
{
    return with_plain(state, "valkey");
}

static int with_least_acl(void **state)
{
    lock_fixture_set_up(state);
    struct service *redis = lock_fixture_redis(*state, NULL);
    redis_add_documented_user(redis, "p@ss:w/rd%");
    REDIS_DO(redis, "ACL", "SETUSER", "default", "off");
    lock_fixture_connect(*state, "redis://tfledger:p%%40ss%%3Aw%%2Frd%%25@127.0.0.1:%d/3",
                         service_port(redis));
    return 0;
}

static int with_tls(void **state)
{
    lock_fixture_set_up(state);
    struct service *redis = lock_fixture_service(*state, "redis");
    service_add_certificate(redis);
    lock_fixture_start_tls(*state, redis, redis, NULL);
    lock_fixture_connect(*state, "rediss://localhost:%d", service_port(redis));
    return 0;
}

static int with_sentinel(void **state)
{
    lock_fixture_set_up(state);
    struct lock_fixture *fx = *state;
    struct service *sentinel = lock_fixture_sentinel(fx, lock_fixture_redis(fx, NULL), 1, "");
    service_start(sentinel, SERVICE_ARGS("--sentinel"));
    lock_fixture_connect(fx, "redis+sentinel://127.0.0.1:%d/main", service_port(sentinel));
    WAIT_UNTIL(locks_ping(fx->locks, &fx->err) == ST_OK);
    return 0;
}

static int run_contract(const char *driver, CMFixtureFunction set_up)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(nothing_is_held_at_first_or_after_a_ping, release_all),
        cmocka_unit_test_teardown(another_id_sees_the_holder_and_changes_nothing, release_all),
        cmocka_unit_test_teardown(repeated_take_changes_nothing, release_all),
        cmocka_unit_test_teardown(base_is_set_once_and_exactly, release_all),
        cmocka_unit_test_teardown(release_can_spare_a_lock_with_a_base, release_all),
        cmocka_unit_test_teardown(lapsed_lock_is_not_held, release_all),
        cmocka_unit_test_teardown(base_and_renewal_can_shorten_a_life, release_all),
        cmocka_unit_test_teardown(base_and_renewal_can_prolong_a_life, release_all),
        cmocka_unit_test_teardown(renewal_resets_idle_time_but_not_age, release_all),
        cmocka_unit_test_teardown(odd_names_are_distinct_and_listed_by_bytes, release_all),
        cmocka_unit_test_teardown(id_and_info_come_back_byte_for_byte, release_all),
        cmocka_unit_test(witness_is_replaced_only_if_unchanged_and_comes_with_a_lock),
        cmocka_unit_test_teardown(every_race_has_one_winner, release_all),
    };

    print_message("Driver: %s\n", driver);
    return cmocka_run_group_tests_name(driver, tests, set_up, lock_fixture_tear_down);
}

int main(void)
{
    int failures = run_contract("files", with_files);

    if (failures == 0) {
        service_require("redis");
        failures = run_contract("Redis", with_redis) + run_contract("least ACL", with_least_acl) +
                   run_contract("TLS", with_tls) + run_contract("Sentinel", with_sentinel);
    }
    if (failures == 0) {
        service_require("valkey");
        failures = run_contract("Valkey", with_valkey);
    }
    return failures != 0;
}
