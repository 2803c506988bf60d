#include "tests/support/lock_fixture.h"

static struct service *start(struct lock_fixture *fx)
{
    struct service *redis = lock_fixture_redis(fx, SERVICE_ARGS("--appendonly", "yes"));

    lock_fixture_connect(fx, "redis://127.0.0.1:%d", service_port(redis));
    return redis;
}

static void sound_redis_passes_and_is_left_empty(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *redis = start(fx);

    assert_finding(fx, "redis.role", FINDING_OK, "is a primary");
    assert_int_equal(fx->findings.count, 5);
    for (size_t i = 0; i < fx->findings.count; i++) {
        assert_int_equal(fx->findings.items[i].level, FINDING_OK);
    }
    assert_string_equal(redis_ask(redis, NULL, REDIS_WORDS("DBSIZE")), "0 ");
}

static void each_risk_is_found(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *redis = start(fx);
    SCOPED_FREE char *port = mem_printf("%d", service_port(redis));

    REDIS_DO(redis, "CONFIG", "SET", "appendfsync", "no");
    assert_finding(fx, "redis.persistence", FINDING_WARNING, "never syncs");
    REDIS_DO(redis, "CONFIG", "SET", "appendonly", "no");
    assert_finding(fx, "redis.persistence", FINDING_WARNING, "no append-only file");
    REDIS_DO(redis, "CONFIG", "SET", "maxmemory-policy", "volatile-lru");
    assert_finding(fx, "redis.eviction", FINDING_OK, "volatile-lru");
    REDIS_DO(redis, "CONFIG", "SET", "maxmemory-policy", "allkeys-lru");
    assert_finding(fx, "redis.eviction", FINDING_WARNING, "allkeys-lru");
    REDIS_DO(redis, "REPLICAOF", "127.0.0.1", port);
    assert_finding(fx, "redis.role", FINDING_FAILURE, "is a replica");
    service_kill(redis);
    assert_finding(fx, "redis.connection", FINDING_FAILURE, "cannot connect");
}

static void skewed_clock_is_found_but_does_not_date_a_lock(void **state)
{
    struct lock_fixture *fx = *state;
    int64_t now_ms = clock_wall_ms(&system_clock);

    fx->options.clock = &fx->fake.clock;
    start(fx);
    fx->fake.now_ms = now_ms + 10 * PATIENCE_MS;
    assert_finding(fx, "redis.clock", FINDING_WARNING, "behind");
    fx->fake.now_ms = now_ms - 10 * PATIENCE_MS;
    assert_finding(fx, "redis.clock", FINDING_WARNING, "ahead of");
    assert_status(fx, lock_fixture_take(fx, "a", "1"), ST_OK);
    assert_in_range(fx->holder.taken_ms, now_ms, clock_wall_ms(&system_clock));
}

static void what_an_acl_hides_is_unknown(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *redis = start(fx);

    redis_add_documented_user(redis, "secret");
    lock_fixture_connect(fx, "redis://tfledger:secret@127.0.0.1:%d", service_port(redis));
    assert_finding(fx, "redis.role", FINDING_OK, "is a primary");
    assert_finding(fx, "redis.locks", FINDING_OK, "");
    assert_finding(fx, "redis.persistence", FINDING_UNKNOWN, "does not show");
    assert_finding(fx, "redis.eviction", FINDING_UNKNOWN, "does not show");
    REDIS_DO(redis, "ACL", "SETUSER", "tfledger", "+info", "-time");
    assert_finding(fx, "redis.persistence", FINDING_OK, "keeps an append-only file");
    assert_finding(fx, "redis.clock", FINDING_UNKNOWN, "does not show");
    assert_finding(fx, "redis.locks", FINDING_FAILURE, "its ACL denies");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOCK_TEST(sound_redis_passes_and_is_left_empty),
        LOCK_TEST(each_risk_is_found),
        LOCK_TEST(skewed_clock_is_found_but_does_not_date_a_lock),
        LOCK_TEST(what_an_acl_hides_is_unknown),
    };

    service_require("redis");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
