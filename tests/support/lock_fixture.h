/* What a test of a lock driver needs, and checks that fail it. */
#pragma once

#include "lockd/redis.h"
#include "lockd/redis/connection.h"
#include "tests/support/fake_clock.h"
#include "tests/support/service.h"
#include "tests/support/unit.h"

enum {
    PATIENCE_MS = 60000
};

struct lock_fixture {
    struct locks *locks;
    struct lock holder;
    struct lock_list list;
    struct findings findings;
    struct error err;
    struct fake_clock fake;
    char *folder;                 /* Empty at first. */
    struct redis_options options; /* For lock_fixture_connect. */
    struct service *services[8];
    size_t service_count;
};

/* For cmocka. */
int lock_fixture_set_up(void **state);
int lock_fixture_tear_down(void **state);
#define LOCK_TEST(test)                                                                            \
    cmocka_unit_test_setup_teardown(test, lock_fixture_set_up, lock_fixture_tear_down)

#define KEY(name, id) ((struct lock_key){name, id})

/* Each takes the place of the locks that were open. */
void lock_fixture_open_folder(struct lock_fixture *fx);
void lock_fixture_connect(struct lock_fixture *fx, const char *url_format, ...)
    __attribute__((format(printf, 2, 3)));

/* A server that ends with the fixture; the first is not started yet. */
struct service *lock_fixture_service(struct lock_fixture *fx, const char *kind);
struct service *lock_fixture_redis(struct lock_fixture *fx, const char *const *args);
/* Set to monitor `primary` as "main", with `more` lines of settings. Start it with --sentinel. */
struct service *lock_fixture_sentinel(struct lock_fixture *fx, const struct service *primary,
                                      int quorum, const char *more);
/* Starts it with TLS only, and with the certificate of `owner`, which `options` then trust. */
void lock_fixture_start_tls(struct lock_fixture *fx, struct service *service,
                            const struct service *owner, const char *const *args);

/* Without a time to live. Fills `holder`. */
enum status lock_fixture_take(struct lock_fixture *fx, const char *name, const char *id);

void assert_status(const struct lock_fixture *fx, enum status got, enum status wanted);
/* NULL for nobody. */
void assert_held_by(struct lock_fixture *fx, const char *name, const char *id);
/* Every call but ping and inspect fails so, on the name "a". */
void assert_all_calls_fail(struct lock_fixture *fx, enum status wanted, const char *words);
/* Inspects anew. */
void assert_finding(struct lock_fixture *fx, const char *check, enum finding_level level,
                    const char *words);

/* Runs a command on a plain server, and gives the strings and numbers of its reply, or its error,
 * each followed by a space. The text lasts until the next call. `password` may be NULL. */
const char *redis_ask(const struct service *server, const char *password, const char *const *words);
/* Repeats it until the reply holds `part`. */
void redis_await(const struct service *server, const char *password, const char *const *words,
                 const char *part);
#define REDIS_DO(server, ...)                                                                      \
    assert_string_equal(redis_ask(server, NULL, REDIS_WORDS(__VA_ARGS__)), "OK ")

/* Makes the user "tfledger" by the very line in docs/reference/redis.md. */
void redis_add_documented_user(const struct service *server, const char *password);

#define WAIT_UNTIL(condition)                                                                      \
    for (int64_t until_ms_ = clock_steady_ms(&system_clock) + PATIENCE_MS; !(condition);           \
         clock_sleep_ms(&system_clock, 5)) {                                                       \
        if (clock_steady_ms(&system_clock) > until_ms_) {                                          \
            fail_msg("never came true: %s", #condition);                                           \
        }                                                                                          \
    }
