#include "backend/ledger/lock/locking.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define API "/v1/states/app/-"
#define PLAN_LOCK "{\"ID\":\"P\",\"Operation\":\"OperationTypePlan\",\"Who\":\"ci\"}"

enum {
    HOUR_MS = 3600 * 1000
};

static void lock_answers_its_holder_and_shows_it_to_others(void **state)
{
    struct site *site = *state;
    const char *lock = "{\"ID\":\"A\",\"Who\":\"x\\u001b[2J\",\"Version\":\"1.11.5\","
                       "\"Created\":\"2026-12-25T05:12:16.231857831Z\"}";

    assert_int_equal(site_call(site, "LOCK", APP, lock), 200);
    assert_int_equal(site_call(site, "POST", APP "/lock", lock), 200);
    assert_refused(site, site_lock(site, "PUT", APP "/lock", "B"), 423, "locked");
    assert_member(site, "ID", "A");
    assert_member(site, "Who", "x\\x1b[2J");
    assert_member(site, "Created", "2026-12-25T05:12:16.231857831Z");
    assert_contains(site_member(site, "Info").text, "tfledger unlock app");
    assert_refused(site, site_lock(site, "UNLOCK", APP, "B"), 409, "wrong_lock");
    assert_int_equal(site_call(site, "DELETE", APP "/lock", lock), 200);
    assert_int_equal(site_call(site, "UNLOCK", APP, lock), 200);
    assert_int_equal(site_post(site, APP, 1, "a", "x"), 200);
    assert_reads(site, API "/events", "events.#", "0");
}

static void time_that_clients_cannot_parse_is_replaced(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_call(site, "LOCK", APP, "{\"ID\":\"A\",\"Created\":\"today\"}"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
    assert_member(site, "Created", "2026-01-01T00:00:00.000Z");
}

static void bad_lock_bodies_change_nothing(void **state)
{
    static const char *const bodies[] = {"{}", "{\"ID\":1}", "{\"ID\":\"a\\nb\"}", "ID", "[]"};
    struct site *site = *state;
    SCOPED_FREE char *large = mem_printf("{\"ID\":\"A\",\"Info\":\"%*s\"}", 1 << 16, "");

    assert_refused(site, site_call(site, "LOCK", APP, NULL), 400, "malformed");
    assert_refused(site, site_call(site, "LOCK", APP, large), 413, "too_large");
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        assert_refused(site, site_call(site, "LOCK", APP, bodies[i]), 400, "malformed");
        assert_refused(site, site_call(site, "UNLOCK", APP, bodies[i]), 400, "malformed");
    }
    assert_reads(site, "/v1/locks", "locks.0.id", "A");
}

static void each_way_of_forcing_is_recorded(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_int_equal(site_call(site, "UNLOCK", APP, NULL), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 200);
    assert_int_equal(site_call(site, "UNLOCK", APP, "{\"ID\":\"B\",\"Who\":\"\"}"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "C"), 200);
    assert_refused(site, site_call(site, "POST", API "/unlock", "{\"id\":\"B\"}"), 409,
                   "wrong_lock");
    assert_int_equal(site_call(site, "POST", API "/unlock", "{\"reason\":\"dead\"}"), 200);
    assert_member(site, "released.id", "C");
    assert_int_equal(site_call(site, "POST", API "/unlock", NULL), 200);
    assert_member(site, "released", "null");

    assert_reads(site, API "/events", "events.#", "3");
    assert_member(site, "events.0.reason", "dead");
    assert_member(site, "events.1.holder.id", "B");
    assert_member(site, "events.2.kind", "force_unlock");
    assert_member(site, "events.2.holder.who", "me@here");
}

static void lock_is_given_back_if_the_store_cannot_be_read(void **state)
{
    struct site *site = *state;

    site->faults.down[FAULTY_STORE] = true;
    assert_refused(site, site_lock(site, "LOCK", APP, "A"), 503, "unavailable");
    site->faults.down[FAULTY_STORE] = false;
    assert_reads(site, "/v1/locks", "locks.#", "0");
}

static bool has_left(void *self)
{
    (void)self;
    return false;
}

static void lock_that_nobody_awaits_is_given_back(void **state)
{
    struct site *site = *state;
    struct name name = {"app", "app"};
    struct lock_request request = {.name = &name,
                                   .actor = {.name = "admin", .address = "local"},
                                   .kind = HOLDER_CLIENT,
                                   .claims = {"A", "", "", "", "", "", ""},
                                   .is_awaited = has_left};
    SCOPED(holder) holder = {0};
    struct error err;

    assert_int_equal(ledger_lock(site->node.ledger, &request, &holder, &err), ST_UNAVAILABLE);
    assert_reads(site, "/v1/locks", "locks.#", "0");
}

static void lock_and_write_on_the_other_node(void *site)
{
    site_switch(site);
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_int_equal(site_post(site, APP "?ID=A", 1, "a", "one"), 200);
    site_switch(site);
}

static void lock_that_races_its_own_retry_keeps_the_first_base(void **state)
{
    struct site *site = *state;

    site->faults = (struct faults){
        .interrupt_at = "list", .interrupt = lock_and_write_on_the_other_node, .self = site};
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_reads(site, "/v1/locks", "locks.0.base", "0");
}

static void only_a_plan_is_taken_over_by_default(void **state)
{
    struct site *site = *state;

    site->ledger_options.plan_takeover_ms = HOUR_MS;
    site_restart(site);
    assert_int_equal(site_call(site, "LOCK", APP, PLAN_LOCK), 200);
    site->time.now_ms += HOUR_MS - 1;
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 423);
    site->time.now_ms += 1;
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_reads(site, API "/events", "events.0.kind", "takeover");
    assert_member(site, "events.0.holder.id", "P");

    site->time.now_ms += INT64_C(1000) * HOUR_MS;
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
}

static void expiry_is_put_off_by_writes(void **state)
{
    struct site *site = *state;

    site->ledger_options.lock_expiry_ms = HOUR_MS;
    site_restart(site);
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    site->time.now_ms += HOUR_MS - 1;
    assert_int_equal(site_post(site, APP "?ID=A", 1, "a", "one"), 200);
    site->time.now_ms += HOUR_MS - 1;
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
    site->time.now_ms += 1;
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 200);
    assert_refused(site, site_post(site, APP "?ID=A", 2, "a", "late"), 423, "locked");
    assert_reads(site, API "/events", "events.1.kind", "takeover");
}

static void freeze_never_expires_and_lends_its_id_to_nobody(void **state)
{
    struct site *site = *state;

    site->ledger_options.lock_expiry_ms = HOUR_MS;
    site_restart(site);
    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    assert_refused(site, site_call(site, "POST", API "/hold", "{}"), 400, "bad_request");
    assert_int_equal(site_call(site, "POST", API "/hold", "{\"reason\":\"moving\"}"), 200);
    struct site_text id = site_member(site, "id");
    SCOPED_FREE char *under_hold = mem_printf(APP "?ID=%s", id.text);

    site->time.now_ms += 9 * HOUR_MS;
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 423);
    assert_member(site, "Info", "moving");
    assert_int_equal(site_lock(site, "LOCK", APP, id.text), 423);
    assert_refused(site, site_post(site, under_hold, 2, "a", "two"), 410, "lock_lost");
    assert_refused(site, site_post(site, APP, 2, "a", "two"), 423, "locked");
    assert_int_equal(site_call(site, "POST", API "/rollback", "{\"version\":1}"), 200);
    site->time.now_ms += HOUR_MS;
    assert_reads(site, "/v1/states/app", "holder.id", id.text);
    assert_reads(site, "/v1/audit?kind=freeze", "entries.0.state", "app");
}

static void locks_are_listed_in_pages(void **state)
{
    struct site *site = *state;

    for (int i = 100; i <= 200; i++) {
        SCOPED_FREE char *target = mem_printf("/state/s%d", i);

        assert_int_equal(site_lock(site, "LOCK", target, "A"), 200);
    }
    assert_reads(site, "/v1/locks", "locks.#", "100");
    assert_member(site, "next", "s199");
    assert_reads(site, "/v1/locks?after=s199", "locks.0.name", "s200");
    assert_member(site, "next", "null");
}

static void a_lock_that_would_not_fit_into_a_record_is_refused(void **state)
{
    struct site *site = *state;
    SCOPED_FREE char *lock = mem_printf("{\"ID\":\"id\",\"Who\":\"%1100000s\"}", "");

    site->api_options.lock_max_bytes = 1 << 21;
    site_restart(site);
    assert_refused(site, site_call(site, "LOCK", "/state/app", lock), 413, "too_large");
    assert_int_equal(site_lock(site, "LOCK", "/state/app", "other"), 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_lock_that_would_not_fit_into_a_record_is_refused),
        site_test(lock_answers_its_holder_and_shows_it_to_others),
        site_test(time_that_clients_cannot_parse_is_replaced),
        site_test(bad_lock_bodies_change_nothing),
        site_test(each_way_of_forcing_is_recorded),
        site_test(lock_is_given_back_if_the_store_cannot_be_read),
        site_test(lock_that_nobody_awaits_is_given_back),
        site_test(lock_that_races_its_own_retry_keeps_the_first_base),
        site_test(only_a_plan_is_taken_over_by_default),
        site_test(expiry_is_put_off_by_writes),
        site_test(freeze_never_expires_and_lends_its_id_to_nobody),
        site_test(locks_are_listed_in_pages),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
