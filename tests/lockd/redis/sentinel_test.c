#include "tests/support/lock_fixture.h"

#define HOLDS(name) REDIS_WORDS("HEXISTS", "tfledger:test:locks", name)
#define WHERE REDIS_WORDS("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")
#define NO_SYNC_DELAY "--repl-diskless-sync-delay", "0"

static struct service *start_sentinel(struct lock_fixture *fx, const struct service *primary,
                                      int quorum, const char *more)
{
    struct service *sentinel = lock_fixture_sentinel(fx, primary, quorum, more);

    service_start(sentinel, SERVICE_ARGS("--sentinel"));
    return sentinel;
}

static struct service *start_replica(struct lock_fixture *fx, const struct service *primary)
{
    SCOPED_FREE char *port = mem_printf("%d", service_port(primary));
    struct service *replica =
        lock_fixture_redis(fx, SERVICE_ARGS("--replicaof", "127.0.0.1", port));

    redis_await(replica, NULL, REDIS_WORDS("INFO"), "master_link_status:up");
    return replica;
}

static void assert_next_lock_goes_to(struct lock_fixture *fx, const char *name,
                                     const struct service *server)
{
    fx->fake.now_ms += 250;
    WAIT_UNTIL(lock_fixture_take(fx, name, "1") == ST_OK);
    assert_string_equal(redis_ask(server, NULL, HOLDS(name)), "1 ");
}

static void lock_survives_the_death_of_the_primary(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *primary = lock_fixture_redis(fx, SERVICE_ARGS(NO_SYNC_DELAY));
    struct service *replica = start_replica(fx, primary);
    struct service *sentinels[3];

    for (size_t i = 0; i < COUNT_OF(sentinels); i++) {
        sentinels[i] = start_sentinel(fx, primary, 2, "sentinel failover-timeout main 2000");
    }
    redis_add_documented_user(primary, "secret");
    redis_add_documented_user(replica, "secret");
    lock_fixture_connect(
        fx, "redis+sentinel://tfledger:secret@127.0.0.1:%d,127.0.0.1:%d,127.0.0.1:%d/main",
        service_port(sentinels[0]), service_port(sentinels[1]), service_port(sentinels[2]));
    assert_next_lock_goes_to(fx, "a", primary);
    assert_finding(fx, "redis.sentinels", FINDING_OK, "all 3");
    redis_await(replica, NULL, HOLDS("a"), "1");
    for (size_t i = 0; i < COUNT_OF(sentinels); i++) {
        redis_await(sentinels[i], NULL, REDIS_WORDS("INFO"), "slaves=1,sentinels=3");
    }

    service_kill(primary);
    assert_status(fx, lock_fixture_take(fx, "a", "2"), ST_UNAVAILABLE);
    /* Only now, or a slow machine would fail over too soon. */
    for (size_t i = 0; i < COUNT_OF(sentinels); i++) {
        REDIS_DO(sentinels[i], "SENTINEL", "SET", "main", "down-after-milliseconds", "500");
    }
    assert_next_lock_goes_to(fx, "b", replica);
    assert_held_by(fx, "a", "1");
}

static void failover_is_followed_while_the_old_primary_stays_up(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *primary = lock_fixture_redis(fx, SERVICE_ARGS(NO_SYNC_DELAY));
    struct service *replica = start_replica(fx, primary);
    struct service *sentinel = start_sentinel(fx, primary, 1, "");
    SCOPED_FREE char *new_port = mem_printf(" %d ", service_port(replica));

    /* So the sentinel can neither demote it nor close our connection. */
    REDIS_DO(primary, "ACL", "SETUSER", "default", "-slaveof", "-replicaof", "-client");
    fx->options.clock = &fx->fake.clock;
    lock_fixture_connect(fx, "redis+sentinel://127.0.0.1:%d/main", service_port(sentinel));
    assert_next_lock_goes_to(fx, "a", primary);
    redis_await(sentinel, NULL, REDIS_WORDS("SENTINEL", "FAILOVER", "main"), "OK ");
    redis_await(sentinel, NULL, WHERE, new_port);
    assert_next_lock_goes_to(fx, "b", replica);
    assert_contains(redis_ask(primary, NULL, REDIS_WORDS("ROLE")), "master");
}

static void newest_answer_stands_when_sentinels_are_stale_or_dead(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *old = lock_fixture_redis(fx, NULL);
    struct service *new = lock_fixture_redis(fx, NULL);
    struct service *stale = start_sentinel(fx, old, 1, "");
    struct service *current = start_sentinel(fx, new, 1, "sentinel config-epoch main 5");
    SCOPED_FREE char *url = mem_printf("redis+sentinel://127.0.0.1:%d,127.0.0.1:%d/main",
                                       service_port(stale), service_port(current));

    fx->options.clock = &fx->fake.clock;
    lock_fixture_connect(fx, "%s", url);
    assert_next_lock_goes_to(fx, "a", new);
    service_kill(current);
    assert_next_lock_goes_to(fx, "b", new);
    assert_finding(fx, "redis.sentinels", FINDING_WARNING, "1 of 2");
    service_kill(stale);
    assert_next_lock_goes_to(fx, "c", new);

    lock_fixture_connect(fx, "%s", url);
    assert_all_calls_fail(fx, ST_UNAVAILABLE, "no sentinel names the primary");
    service_restart(current);
    assert_next_lock_goes_to(fx, "d", new);
}

static void sentinel_that_names_a_replica_is_not_believed(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *primary = lock_fixture_redis(fx, SERVICE_ARGS(NO_SYNC_DELAY));
    struct service *sentinel = start_sentinel(fx, start_replica(fx, primary), 2, "");

    lock_fixture_connect(fx, "redis+sentinel://127.0.0.1:%d/main", service_port(sentinel));
    assert_all_calls_fail(fx, ST_UNAVAILABLE, "it is a replica");
}

static void mistakes_in_the_url_are_explained(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *primary = lock_fixture_redis(fx, NULL);
    int port = service_port(start_sentinel(fx, primary, 1, "requirepass secret"));

    lock_fixture_connect(fx, "redis+sentinel://127.0.0.1:%d/main", service_port(primary));
    assert_all_calls_fail(fx, ST_FAILED, "it is not a sentinel");
    lock_fixture_connect(fx, "redis://:secret@127.0.0.1:%d", port);
    assert_all_calls_fail(fx, ST_FAILED, "it is a sentinel");
    lock_fixture_connect(fx, "redis+sentinel://127.0.0.1:%d/main", port);
    assert_all_calls_fail(fx, ST_FAILED, "needs a password");
    fx->options.sentinel_password = "secret";
    lock_fixture_connect(fx, "redis+sentinel://127.0.0.1:%d/other", port);
    assert_all_calls_fail(fx, ST_FAILED, "no master named \"other\"");
    lock_fixture_connect(fx, "redis+sentinel://127.0.0.1:%d/main", port);
    assert_next_lock_goes_to(fx, "a", primary);
}

static void sentinel_and_primary_can_use_tls(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *primary = lock_fixture_service(fx, "redis");

    service_add_certificate(primary);
    lock_fixture_start_tls(fx, primary, primary, NULL);
    struct service *sentinel = lock_fixture_sentinel(fx, primary, 1, "tls-replication yes");
    lock_fixture_start_tls(fx, sentinel, primary, SERVICE_ARGS("--sentinel"));
    lock_fixture_connect(fx, "rediss+sentinel://localhost:%d/main/2", service_port(sentinel));
    WAIT_UNTIL(lock_fixture_take(fx, "a", "1") == ST_OK);
    lock_fixture_connect(fx, "rediss://localhost:%d/2", service_port(primary));
    assert_held_by(fx, "a", "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOCK_TEST(lock_survives_the_death_of_the_primary),
        LOCK_TEST(failover_is_followed_while_the_old_primary_stays_up),
        LOCK_TEST(newest_answer_stands_when_sentinels_are_stale_or_dead),
        LOCK_TEST(sentinel_that_names_a_replica_is_not_believed),
        LOCK_TEST(mistakes_in_the_url_are_explained),
        LOCK_TEST(sentinel_and_primary_can_use_tls),
    };

    service_require("redis");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
