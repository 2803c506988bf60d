/* One state's row, which comes from the index where the store confirms it. */
#include <stdio.h>

#include "tests/support/scratch.h"
#include "tests/support/site_resources.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define LIST "/v1/states?refusals=true"
#define ROW "/v1/states/app"

static unsigned requests_for_row(struct site *site)
{
    site->faults.store_calls = 0;
    assert_int_equal(site_call(site, "GET", ROW, NULL), 200);
    return site->faults.store_calls;
}

static void a_states_first_row_takes_five_requests_with_its_token_check(void **state)
{
    struct site *site = *state;
    struct error err;

    site_put_resources(site, "/state/app", "a=i-1");
    for (int serial = 1; serial <= 20; serial++) {
        assert_int_equal(site_post(site, "/state/app", serial, "other", "x"), 412);
    }
    assert_int_equal(index_save(site->node.index, &err), ST_OK);
    struct site_text token = site_token_new(site, "reader", "read:*", NULL);
    site_restart(site);
    site->token = token.text;
    assert_int_equal(site_call(site, "GET", LIST, NULL), 200);
    site->time.now_ms += 5000;
    assert_in_range(requests_for_row(site), 1, 5);
    assert_member(site, "waiting_refusals", "20");
}

static void a_states_row_shows_what_the_index_has_missed(void **state)
{
    struct site *site = *state;
    SCOPED_FREE char *second = site_path(site, "states/app/versions/0000000002.zst");
    SCOPED_FREE char *aside = site_path(site, "aside");

    site_put_resources(site, "/state/app", "a=i-1");
    site_put_resources(site, "/state/app", "a=i-2");
    site_put_resources(site, "/state/newest", "a=i-3");
    assert_int_equal(rename(second, aside), 0);
    scratch_free(site_path(site, "locks/witnesses"));
    site_restart(site);
    assert_reads(site, LIST, "states.0.version", "1");
    assert_int_equal(rename(aside, second), 0);
    site_switch(site);
    assert_int_equal(site_call(site, "GET", "/state/app", NULL), 200);
    site_switch(site);
    assert_reads(site, ROW, "version", "2");

    site->time.now_ms += 5000;
    site_put_resources(site, "/state/app", "a=i-4");
    site->time.now_ms += 5000;
    site_put_resources(site, "/state/newest", "a=i-5");
    assert_reads(site, LIST, "states.0.version", "3");
    site_remove(site, "states/app/versions/0000000003.zst");
    assert_refused(site, site_call(site, "GET", ROW, NULL), 503, "rewound");
}

static void a_states_row_does_not_count_a_refusal_that_the_store_has_lost(void **state)
{
    struct site *site = *state;

    site_put_resources(site, "/state/app", "a=i-1");
    assert_int_equal(site_post(site, "/state/app", 1, "other", "x"), 412);
    site->time.now_ms += 5000;
    site_put_resources(site, "/state/newest", "a=i-2");
    assert_reads(site, LIST, "states.0.waiting_refusals", "1");
    site_remove(site, "states/app/events/0000000001.zst");
    assert_refused(site, site_call(site, "GET", ROW, NULL), 503, "rewound");
}

static void a_states_row_needs_no_index(void **state)
{
    struct site *site = *state;
    struct error err;

    site_put_resources(site, "/state/app", "a=i-1");
    assert_int_equal(index_save(site->node.index, &err), ST_OK);
    for (int locks_only = 0; locks_only < 2; locks_only++) {
        site->api_options.locks_only = locks_only;
        site_restart(site);
        assert_in_range(requests_for_row(site), 1, 10);
        assert_member(site, "version", "1");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_states_first_row_takes_five_requests_with_its_token_check),
        site_test(a_states_row_shows_what_the_index_has_missed),
        site_test(a_states_row_does_not_count_a_refusal_that_the_store_has_lost),
        site_test(a_states_row_needs_no_index),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
