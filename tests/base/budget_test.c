#include <pthread.h>
#include <stdatomic.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/doc.h"
#include "base/parallel.h"
#include "tests/support/unit.h"

#define MIB ((size_t)1 << 20)

/* A pool of 16 MiB, of which queries may have 8; and 48 MiB for one account. */
static int setup(void **state)
{
    *state =
        budget_new(&(struct budget_options){.bytes = 64 * MIB, .threads_max = 4, .wait_s = 300});
    return 0;
}

static int teardown(void **state)
{
    assert_int_equal(budget_usage(*state).granted_bytes, 0);
    budget_free(*state);
    return 0;
}

static enum status reserve_now_for(struct budget_account *account, size_t bytes)
{
    BUDGET_SCOPE(account);
    struct error err;

    return budget_reserve_now(bytes, &err);
}

static enum status allocate_text(void *texts, size_t index, struct error *err)
{
    SCOPED_FREE char *text = mem_alloc(MIB);

    (void)err;
    ((json_t **)texts)[index] = json_stringn_nocheck(text, MIB);
    return ST_OK;
}

static void an_account_measures_what_its_threads_and_jansson_allocate(void **state)
{
    struct budget_account *account = budget_account_new(*state, BUDGET_CLIENT);
    json_t *texts[50];
    struct error err;
    {
        BUDGET_SCOPE(account);

        assert_int_equal(parallel_for(COUNT_OF(texts), allocate_text, texts, &err), ST_OK);
        assert_int_equal(budget_reserve(0, &err), ST_REFUSED);
        assert_int_equal(err.cause, CAUSE_TOO_LARGE);
        assert_contains(err.message, "48.0 MiB");
        for (size_t i = 0; i < COUNT_OF(texts); i++) {
            json_decref(texts[i]);
        }
        assert_int_equal(budget_reserve(46 * MIB, &err), ST_OK);
        assert_int_equal(budget_reserve(SIZE_MAX, &err), ST_REFUSED);
    }
    budget_account_free(account);
}

static void queries_leave_half_of_the_pool_to_clients(void **state)
{
    struct budget_account *large = budget_account_new(*state, BUDGET_QUERY);
    struct budget_account *query = budget_account_new(*state, BUDGET_QUERY);
    struct budget_account *client = budget_account_new(*state, BUDGET_CLIENT);

    assert_int_equal(reserve_now_for(large, 40 * MIB), ST_OK);
    assert_int_equal(reserve_now_for(query, 7 * MIB), ST_OK);
    assert_int_equal(reserve_now_for(query, 9 * MIB), ST_UNAVAILABLE);
    assert_int_equal(reserve_now_for(client, 8 * MIB), ST_OK);
    assert_int_equal(reserve_now_for(client, 10 * MIB), ST_UNAVAILABLE);
    budget_account_free(large);
    assert_int_equal(reserve_now_for(client, 40 * MIB), ST_OK);
    budget_account_free(query);
    budget_account_free(client);
}

struct contender {
    struct budget *budget;
    enum budget_priority priority;
    atomic_int *served;
    int turn;
    pthread_t thread;
};

/* Grows in steps, so that it has a part of the pool when it starts to wait. */
static void *contend(void *self)
{
    struct contender *contender = self;
    struct budget_account *account = budget_account_new(contender->budget, contender->priority);
    struct error err;
    {
        BUDGET_SCOPE(account);

        if (budget_reserve(MIB, &err) == ST_OK && budget_reserve(30 * MIB, &err) == ST_OK) {
            contender->turn = ++*contender->served;
        }
    }
    budget_account_free(account);
    return NULL;
}

static void uploads_go_before_reads_and_those_before_queries(void **state)
{
    static const enum budget_priority arriving[] = {BUDGET_QUERY, BUDGET_CLIENT, BUDGET_QUERY,
                                                    BUDGET_UPLOAD, BUDGET_UPLOAD};
    static const int turns[] = {4, 3, 5, 1, 2};
    struct budget_account *first = budget_account_new(*state, BUDGET_QUERY);
    struct contender contenders[COUNT_OF(arriving)];
    atomic_int served = 0;

    assert_int_equal(reserve_now_for(first, 40 * MIB), ST_OK);
    for (size_t i = 0; i < COUNT_OF(arriving); i++) {
        struct backoff patience = backoff_start(&system_clock, 60000);

        contenders[i] = (struct contender){*state, arriving[i], &served, .turn = 0};
        assert_int_equal(pthread_create(&contenders[i].thread, NULL, contend, &contenders[i]), 0);
        while (budget_usage(*state).waiting <= i) {
            assert_true(backoff_pause(&patience));
        }
    }
    budget_account_free(first);
    for (size_t i = 0; i < COUNT_OF(arriving); i++) {
        pthread_join(contenders[i].thread, NULL);
        assert_int_equal(contenders[i].turn, turns[i]);
    }
}

#define budget_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        budget_test(an_account_measures_what_its_threads_and_jansson_allocate),
        budget_test(queries_leave_half_of_the_pool_to_clients),
        budget_test(uploads_go_before_reads_and_those_before_queries),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
