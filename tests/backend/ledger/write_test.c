/* The table of writes, row by row. */
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define API "/v1/states/app/-"

/* That the last write was kept under this id, and that version `head` is still the newest. */
static void assert_kept(struct site *site, const char *id, struct site_text body, const char *head)
{
    SCOPED_FREE char *target = mem_printf(API "/refusals/%s/body", id);

    assert_member(site, "refusal", id);
    assert_contains(site_member(site, "message").text, "tfledger why app");
    assert_int_equal(site_call(site, "GET", target, NULL), 200);
    assert_string_equal(buf_text(&site->answer.body), body.text);
    assert_reads(site, API "/versions", "versions.0.version", head);
}

static void first_write_takes_any_serial_and_is_read_back_exactly(void **state)
{
    struct site *site = *state;

    assert_refused(site, site_call(site, "GET", APP, NULL), 404, "no_state");
    assert_int_equal(site_post(site, APP, 0, "a", "one"), 200);
    assert_member(site, "version", "1");
    assert_member(site, "actor", "admin");
    assert_state(site, APP, 0, "a", "one");
    assert_int_equal(site_call(site, "PUT", APP, site_state(9, "a", "gap").text), 200);
    assert_state(site, APP, 9, "a", "gap");
    assert_state(site, APP "?version=1", 0, "a", "one");
}

static void what_is_not_a_state_is_refused_and_not_kept(void **state)
{
    struct site *site = *state;

    assert_refused(site, site_call(site, "POST", APP, ""), 400, "malformed");
    assert_refused(site, site_call(site, "POST", APP, "{\"version\":4,\"ser"), 400, "malformed");
    assert_refused(site, site_call(site, "POST", APP, "{\"version\":4}"), 422, "not_a_state");
    assert_refused(site, site_call(site, "POST", APP, "{\"version\":4,\"serial\":1,\"SERIAL\":2}"),
                   422, "not_a_state");
    site->api_options.state_max_bytes = 50;
    site_restart(site);
    assert_refused(site, site_post(site, APP, 1, "a", "one"), 413, "too_large");
    site->token = "wrong";
    assert_refused(site, site_post(site, APP, 1, "a", "one"), 401, "unauthenticated");
    site->token = SITE_TOKEN;
    assert_reads(site, "/v1/states?all=true", "states.#", "0");
}

static void same_bytes_as_the_head_make_no_version(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    assert_member(site, "version", "1");
    assert_reads(site, API "/versions", "versions.#", "1");
}

static void resend_is_acknowledged_whatever_became_of_its_lock(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_int_equal(site_post(site, APP "?ID=A", 1, "a", "one"), 200);
    assert_int_equal(site_call(site, "UNLOCK", APP, NULL), 200);
    assert_int_equal(site_post(site, APP "?ID=A", 1, "a", "one"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 200);
    assert_int_equal(site_post(site, APP "?ID=A", 1, "a", "one"), 200);
    assert_refused(site, site_post(site, APP "?ID=C", 1, "a", "one"), 423, "locked");
    site->faults.down[FAULTY_LOCKS] = true;
    assert_int_equal(site_post(site, APP "?ID=A", 1, "a", "one"), 200);
    assert_member(site, "version", "1");
}

static void write_past_a_lock_is_kept(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_refused(site, site_post(site, APP, 2, "a", "bare"), 423, "locked");
    assert_contains(site_member(site, "message").text, "me@here");
    assert_kept(site, "1", site_state(2, "a", "bare"), "1");
    assert_refused(site, site_post(site, APP "?ID=B", 2, "a", "other"), 423, "locked");
    assert_kept(site, "2", site_state(2, "a", "other"), "1");
}

static void write_whose_lock_is_gone_is_kept(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    assert_refused(site, site_post(site, APP "?ID=A", 2, "a", "two"), 410, "lock_lost");
    assert_kept(site, "1", site_state(2, "a", "two"), "1");
}

static void lock_without_a_base_accepts_no_write(void **state)
{
    struct site *site = *state;
    SCOPED(lock) lock = {0};
    struct error err;

    assert_int_equal(locks_take(site->locks, (struct lock_key){"app", "A"}, "{\"kind\":\"client\"}",
                                0, &lock, &err),
                     ST_OK);
    assert_refused(site, site_post(site, APP "?ID=A", 1, "a", "one"), 410, "lock_lost");
}

static void require_lock_keeps_an_unlocked_write(void **state)
{
    struct site *site = *state;

    site->ledger_options.require_lock = true;
    site_restart(site);
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_int_equal(site_post(site, APP "?ID=A", 1, "a", "one"), 200);
    assert_int_equal(site_lock(site, "UNLOCK", APP, "A"), 200);
    assert_refused(site, site_post(site, APP, 2, "a", "two"), 428, "lock_required");
    assert_kept(site, "1", site_state(2, "a", "two"), "1");
}

/* As a snapshot or a failover does: lock A is back, as it was when the head was version 1. */
static void lock_that_came_back_is_fenced_by_its_base(void **state)
{
    struct site *site = *state;
    struct lock_key key = {"app", "A"};
    SCOPED(lock) saved = {0};
    SCOPED(lock) lock = {0};
    struct error err;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_int_equal(locks_get(site->locks, "app", &saved, &err), ST_OK);
    assert_int_equal(locks_release(site->locks, key, LOCK_RELEASE_ALWAYS, &err), ST_OK);
    site_switch(site);
    assert_int_equal(site_post(site, APP, 2, "a", "theirs"), 200);
    site_switch(site);
    assert_int_equal(locks_take(site->locks, key, saved.info, 0, &lock, &err), ST_OK);
    assert_int_equal(locks_set_base(site->locks, key, saved.base, 0, &lock, &err), ST_OK);

    assert_refused(site, site_post(site, APP "?ID=A", 2, "a", "ours"), 410, "superseded");
    /* Neither a raised serial nor a resent LOCK gets it through. */
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_refused(site, site_post(site, APP "?ID=A", 3, "a", "ours"), 410, "superseded");
    assert_kept(site, "2", site_state(3, "a", "ours"), "2");
}

/* A client sends its address's query with each request, so it read that version. */
static void write_to_the_address_of_an_old_version_is_kept(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    assert_int_equal(site_post(site, APP, 2, "a", "two"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_refused(site, site_post(site, APP "?ID=A&version=1", 3, "a", "old"), 410, "superseded");
    assert_kept(site, "1", site_state(3, "a", "old"), "2");
    assert_int_equal(site_post(site, APP "?ID=A&version=2", 3, "a", "three"), 200);
    assert_int_equal(site_post(site, APP "?ID=A&version=2", 4, "a", "four"), 200);
    assert_int_equal(site_lock(site, "UNLOCK", APP, "A"), 200);
    assert_refused(site, site_post(site, APP "?version=2", 5, "a", "old"), 410, "superseded");
}

static void odd_lineage_matches_itself(void **state)
{
    static const char *const lineages[] = {"\\ud800", "\\uffff\\u001b", "\xff\xc0\x80",
                                           "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    struct site *site = *state;

    for (size_t i = 0; i < COUNT_OF(lineages); i++) {
        SCOPED_FREE char *target = mem_printf(APP "%zu", i);

        assert_int_equal(site_post(site, target, 1, lineages[i], "one"), 200);
        assert_int_equal(site_post(site, target, 2, lineages[i], "two"), 200);
    }
}

static void one_lock_takes_many_writes(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    for (int serial = 1; serial <= 4; serial++) {
        assert_int_equal(site_post(site, APP "?ID=A", serial, "a", "step"), 200);
        site_switch(site);
    }
    assert_reads(site, API "/versions", "versions.0.lock.who", "me@here");
    assert_member(site, "versions.#", "4");
}

static void other_lineage_is_kept(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "", "none yet"), 200);
    assert_int_equal(site_post(site, APP, 2, "a", "one"), 200);
    assert_refused(site, site_post(site, APP, 1, "b", "other"), 412, "lineage_mismatch");
    assert_kept(site, "1", site_state(1, "b", "other"), "2");
    assert_refused(site, site_post(site, APP, 3, "", "none"), 412, "lineage_mismatch");
}

static void stale_serial_is_kept(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 5, "a", "one"), 200);
    assert_refused(site, site_post(site, APP, 5, "a", "equal"), 409, "stale_serial");
    assert_kept(site, "1", site_state(5, "a", "equal"), "1");
    assert_refused(site, site_post(site, APP, 4, "a", "lower"), 409, "stale_serial");
}

static void same_refused_bytes_are_kept_once(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 5, "a", "one"), 200);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(site_post(site, APP, 1, "a", "x"), 409);
        assert_member(site, "refusal", "1");
    }
    assert_reads(site, API "/events", "events.#", "1");
    assert_int_equal(site_post(site, APP, 1, "a", "y"), 409);
    assert_member(site, "refusal", "2");

    site_switch(site);
    assert_int_equal(site_post(site, APP "?ID=A", 1, "a", "x"), 410);
    assert_member(site, "refusal", "1");
    assert_reads(site, API "/refusals", "refusals.#", "2");
    assert_reads(site, API "/why", "id", "1");
    assert_member(site, "error", "lock_lost");
}

static void damaged_copy_does_not_count_as_kept(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 5, "a", "one"), 200);
    assert_int_equal(site_post(site, APP, 1, "a", "x"), 409);
    site_flip_bit(site, "states/app/events/0000000001.zst", -10);
    assert_int_equal(site_post(site, APP, 1, "a", "x"), 409);
    assert_kept(site, "2", site_state(1, "a", "x"), "1");
}

static void write_is_kept_when_only_the_locks_fail(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    int64_t start_ms = site->time.now_ms;
    site->faults.down[FAULTY_LOCKS] = true;
    assert_refused(site, site_post(site, APP "?ID=A", 2, "a", "two"), 503, "unavailable");
    assert_int_equal(site->time.now_ms - start_ms, site->ledger_options.wait_ms);
    assert_non_null(http_answer_header(&site->answer, "Retry-After"));
    assert_kept(site, "1", site_state(2, "a", "two"), "1");

    site->faults.down[FAULTY_LOCKS] = false;
    assert_int_equal(site_post(site, APP "?ID=A", 2, "a", "two"), 200);
    assert_reads(site, API "/why", "advice.0.text",
                 "Nothing is left to do: this write became version 2.");
}

static void node_that_is_behind_judges_by_the_true_head(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    site_switch(site);
    assert_int_equal(site_post(site, APP, 5, "a", "five"), 200);
    site_switch(site);
    assert_refused(site, site_post(site, APP, 1, "a", "one"), 409, "stale_serial");
    site_switch(site);
    assert_int_equal(site_call(site, "DELETE", APP, NULL), 200);
    site_switch(site);
    assert_int_equal(site_post(site, APP, 1, "b", "anew"), 200);
    site_switch(site);
    assert_refused(site, site_post(site, APP, 9, "a", "old"), 412, "lineage_mismatch");
}

static void write_on_the_other_node(void *site)
{
    site_switch(site);
    assert_int_equal(site_post(site, APP, 2, "a", "theirs"), 200);
    site_switch(site);
}

static void loser_of_a_race_is_judged_again(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    site->faults = (struct faults){
        .interrupt_at = "create", .interrupt = write_on_the_other_node, .self = site};
    assert_refused(site, site_post(site, APP, 2, "a", "ours"), 409, "stale_serial");
    assert_state(site, APP, 2, "a", "theirs");
}

static void warm_write_is_one_probe_and_one_create(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    site->faults.store_calls = 0;
    assert_int_equal(site_post(site, APP "?ID=A", 2, "a", "two"), 200);
    assert_int_equal(site->faults.store_calls, 2);
}

static void cached_head_is_served_only_while_the_store_confirms_it(void **state)
{
    struct site *site = *state;

    site->ledger_options.head_cache_bytes = 1 << 20;
    site_restart(site);
    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    site->faults.store_calls = 0;
    assert_state(site, APP, 1, "a", "one");
    assert_int_equal(site->faults.store_calls, 2);

    site_switch(site);
    assert_int_equal(site_post(site, APP, 2, "a", "two"), 200);
    site_switch(site);
    site_flip_bit(site, "states/app/versions/0000000001.zst", -10);
    assert_refused(site, site_call(site, "GET", APP "?version=1", NULL), 500, "damaged");
    assert_state(site, APP, 2, "a", "two");
    site->faults.down[FAULTY_STORE] = true;
    assert_refused(site, site_call(site, "GET", APP, NULL), 503, "unavailable");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(first_write_takes_any_serial_and_is_read_back_exactly),
        site_test(what_is_not_a_state_is_refused_and_not_kept),
        site_test(same_bytes_as_the_head_make_no_version),
        site_test(resend_is_acknowledged_whatever_became_of_its_lock),
        site_test(write_past_a_lock_is_kept),
        site_test(write_whose_lock_is_gone_is_kept),
        site_test(lock_without_a_base_accepts_no_write),
        site_test(require_lock_keeps_an_unlocked_write),
        site_test(lock_that_came_back_is_fenced_by_its_base),
        site_test(write_to_the_address_of_an_old_version_is_kept),
        site_test(odd_lineage_matches_itself),
        site_test(one_lock_takes_many_writes),
        site_test(other_lineage_is_kept),
        site_test(stale_serial_is_kept),
        site_test(same_refused_bytes_are_kept_once),
        site_test(damaged_copy_does_not_count_as_kept),
        site_test(write_is_kept_when_only_the_locks_fail),
        site_test(node_that_is_behind_judges_by_the_true_head),
        site_test(loser_of_a_race_is_judged_again),
        site_test(warm_write_is_one_probe_and_one_create),
        site_test(cached_head_is_served_only_while_the_store_confirms_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
