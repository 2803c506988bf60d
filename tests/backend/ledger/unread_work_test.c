/* Writers without a lock of their own: the http backend with only an address, and scripts that
 * share a token at the cloud API. */
#include <inttypes.h>
#include <string.h>

#include "backend/ledger/write/suspicion.h"
#include "tests/support/site_cloud_state.h"
#include "tests/support/site_token.h"
#include "tests/support/states.h"
#include "tests/support/unit.h"

/* `resources` is such as "a1 b2": the resource a with the id 1, and b with 2. To free. */
static char *state_with(int64_t serial, const char *resources)
{
    SCOPED(buf) text = {0};

    buf_printf(&text, "{'version':4,'serial':%" PRId64 ",'lineage':'a','resources':[", serial);
    for (size_t at = 0; at < strlen(resources); at += 3) {
        buf_printf(&text, "%s" RESOURCE("%c", WITH_ID("%c")), at > 0 ? "," : "", resources[at],
                   resources[at + 1]);
    }
    buf_add_text(&text, "]}");
    return states_json(text.data);
}

static unsigned post_to(struct site *site, const char *target, int64_t serial,
                        const char *resources)
{
    SCOPED_FREE char *json = state_with(serial, resources);

    return site_call(site, "POST", target, json);
}

static unsigned post(struct site *site, int64_t serial, const char *resources)
{
    return post_to(site, APP_STATE, serial, resources);
}

static unsigned upload(struct site *site, int64_t serial, const char *resources)
{
    SCOPED_FREE char *json = state_with(serial, resources);
    SCOPED_FREE char *document = app_upload(span_of(json), SPAN("{}"), false);

    return site_call(site, "POST", APP_WORKSPACE "/state-versions", document);
}

static unsigned post_encrypted(struct site *site, const char *target, int serial, const char *data)
{
    SCOPED_FREE char *text =
        mem_printf("{'serial':%d,'lineage':'a','encrypted_data':'%s'}", serial, data);

    return states_call(site, "POST", target, text);
}

static void assert_holds(struct site *site, const char *target, int64_t serial,
                         const char *resources)
{
    SCOPED_FREE char *json = state_with(serial, resources);

    assert_int_equal(site_call(site, "GET", target, NULL), 200);
    assert_string_equal(buf_text(&site->answer.body), json);
}

/* Two clients read "k1 m1 d1". The other saves first, then this one is refused and raises its
 * serial. */
static void a_raised_serial_undoes_nothing_that_its_writer_never_read(void **state)
{
    static const struct {
        const char *theirs;
        const char *refused;
        const char *raised;
        unsigned status;
    } cases[] = {
        {"k1 m1 d1 b1", "k1 m1 d1 a1", "k1 m1 d1 a1 c1", 410}, /* Drops what they added. */
        {"k1 m2 d1", "k1 m1 d1 a1", "k1 m1 d1 a1 c1", 410},    /* Takes their change back. */
        {"k1 m1", "k1 m1 d1 a1", "k1 m1 d1 a1 c1", 410},       /* Brings back what they removed. */
        {"k1 m2 d1", "k1 m3 d1", "k1 m3 d1 c1", 410},          /* Both changed it. */
        {"k1 m1 d1", "k1 m1 d1 a1", "k1 m1 d1 a1 c1", 200},    /* They changed no resource. */
        {"k1 m2 b1", "k1 m1 d1 a1", "k1 m2 b1 a1", 200},       /* It has read their work. */
        {"k1 m2 b1", "k1 m1 d1 a1", "k2 m4 b1", 200},          /* And builds on it. */
    };
    struct site *site = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FREE char *target = mem_printf("/state/case%zu", i);

        assert_int_equal(post_to(site, target, 4, "k1 m1 d1"), 200);
        assert_int_equal(post_to(site, target, 5, cases[i].theirs), 200);
        assert_refused(site, post_to(site, target, 5, cases[i].refused), 409, "stale_serial");
        site_switch(site);
        assert_int_equal(post_to(site, target, 6, cases[i].raised), cases[i].status);
        assert_holds(site, target, cases[i].status == 200 ? 6 : 5,
                     cases[i].status == 200 ? cases[i].raised : cases[i].theirs);
    }
}

static void suspicion_outlasts_decisions_and_other_events_and_ends_after_a_day(void **state)
{
    struct site *site = *state;
    struct site_text slow = site_token_new(site, "slow", "write:*", NULL);

    assert_int_equal(post(site, 4, "k1"), 200);
    assert_int_equal(post(site, 5, "k1 b1"), 200);
    site->token = slow.text;
    assert_int_equal(post(site, 5, "k1 a1"), 409);
    assert_refused(site, post(site, 6, "k1 a1 c1"), 410, "superseded");
    assert_holds(site, APP_V1 "/refusals/2/body", 6, "k1 a1 c1");

    site->token = SITE_TOKEN;
    for (int64_t serial = 0; serial < 105; serial++) {
        assert_int_equal(site_post(site, APP_STATE, serial, "other", "crowd"), 412);
    }
    assert_int_equal(site_call(site, "POST", APP_V1 "/adopt", "{\"refusal\":2}"), 200);
    assert_int_equal(site_call(site, "POST", APP_V1 "/rollback", "{\"version\":2}"), 200);
    site_restart(site);
    site->token = slow.text;
    assert_refused(site, post(site, 8, "k1 a1 c1 e1"), 410, "superseded");

    clock_sleep_ms(&site->time.clock, SUSPICION_MS);
    assert_int_equal(post(site, 8, "k1"), 200);
}

static void a_lock_of_its_own_clears_a_suspect(void **state)
{
    struct site *site = *state;

    assert_int_equal(post(site, 4, "k1"), 200);
    assert_int_equal(post(site, 5, "k1 b1"), 200);
    assert_int_equal(post(site, 5, "k1 a1"), 409);
    assert_int_equal(site_lock(site, "LOCK", APP_STATE, "own"), 200);
    assert_int_equal(post_to(site, APP_STATE "?ID=own", 6, "k1"), 200);
}

static void one_person_without_locks_adds_and_destroys(void **state)
{
    struct site *site = *state;

    assert_int_equal(post(site, 1, "k1"), 200);
    site->faults.down[FAULTY_LOCKS] = true;
    assert_int_equal(post(site, 2, "k1 a1"), 503);
    site->faults.down[FAULTY_LOCKS] = false;
    assert_int_equal(post(site, 2, "k1 a1"), 200);
    assert_int_equal(post(site, 2, "k1 a1"), 200);
    assert_int_equal(post(site, 3, "k1"), 200);
    assert_int_equal(post(site, 4, ""), 200);
}

static void a_write_that_met_a_fault_or_a_lock_makes_suspect_too(void **state)
{
    struct site *site = *state;

    assert_int_equal(post(site, 1, "k1"), 200);
    site->faults.down[FAULTY_LOCKS] = true;
    assert_int_equal(post(site, 2, "k1 a1"), 503);
    site->faults.down[FAULTY_LOCKS] = false;
    assert_int_equal(post(site, 2, "k1 b1 c1"), 200);
    assert_refused(site, post(site, 3, "k1 a1 d1"), 410, "superseded");

    assert_int_equal(post_to(site, "/state/b", 1, "k1"), 200);
    assert_int_equal(site_lock(site, "LOCK", "/state/b", "theirs"), 200);
    assert_int_equal(post_to(site, "/state/b", 2, "k1 a1"), 423);
    assert_int_equal(post_to(site, "/state/b?ID=theirs", 2, "k1 b1"), 200);
    assert_int_equal(site_lock(site, "UNLOCK", "/state/b", "theirs"), 200);
    assert_refused(site, post_to(site, "/state/b", 3, "k1 a1 c1"), 410, "superseded");
}

static void every_later_save_of_an_apply_that_met_a_fault_is_refused(void **state)
{
    struct site *site = *state;

    for (int64_t faults = 1; faults <= 2; faults++) {
        SCOPED_FREE char *target = mem_printf("/state/case%" PRId64, faults);

        assert_int_equal(post_to(site, target, 1, "k1"), 200);
        assert_int_equal(post_to(site, target, 2, "k1 b1"), 200);
        site->faults.down[FAULTY_LOCKS] = true;
        for (int64_t serial = 2; serial < 2 + faults; serial++) {
            assert_int_equal(post_to(site, target, serial, "k1 a1"), 503);
        }
        site->faults.down[FAULTY_LOCKS] = false;
        for (int64_t serial = 3; serial <= 5; serial++) {
            assert_refused(site, post_to(site, target, serial, "k1 a1"), 410, "superseded");
        }
        assert_holds(site, target, 2, "k1 b1");
    }
}

static void one_person_without_locks_gets_through_two_faults(void **state)
{
    struct site *site = *state;

    assert_int_equal(post(site, 1, "k1"), 200);
    site->faults.down[FAULTY_LOCKS] = true;
    assert_int_equal(post(site, 2, "k1 a1"), 503);
    site->faults.down[FAULTY_LOCKS] = false;
    assert_int_equal(post(site, 2, "k1 a1"), 200);
    site->faults.down[FAULTY_LOCKS] = true;
    assert_int_equal(post(site, 3, "k1 a2"), 503);
    site->faults.down[FAULTY_LOCKS] = false;
    assert_int_equal(post(site, 4, "k1 a2 c1"), 200);
}

static void a_second_overlap_in_one_day_is_judged_from_its_own_base(void **state)
{
    struct site *site = *state;

    assert_int_equal(post(site, 1, "k1"), 200);
    assert_int_equal(post(site, 2, "k1 b1"), 200);
    assert_int_equal(post(site, 2, "k1 a1"), 409);
    assert_int_equal(post(site, 3, "k2 b1"), 200);

    /* A colleague puts k back as it was at first, while this actor's next apply runs. */
    struct site_text other = site_token_new(site, "other", "write:*", NULL);
    site->token = other.text;
    assert_int_equal(post(site, 4, "k1 b1"), 200);
    site->token = SITE_TOKEN;
    assert_int_equal(post(site, 4, "k2 b1 a1"), 409);
    assert_refused(site, post(site, 5, "k2 b1 a1"), 410, "superseded");
    assert_refused(site, post(site, 6, "k2 b1 a1"), 410, "superseded");
    assert_int_equal(post(site, 5, "k1 b1 a1"), 200);
}

static void a_script_that_lost_its_lock_replaces_nothing_under_the_next(void **state)
{
    struct site *site = *state;

    assert_int_equal(app_action(site, "lock"), 200);
    assert_int_equal(upload(site, 1, "k1"), 201);
    assert_int_equal(app_action(site, "force-unlock"), 200);
    assert_int_equal(app_action(site, "lock"), 200);
    assert_int_equal(upload(site, 2, "k1 b1"), 201);

    assert_titled(site, upload(site, 3, "k1 a1"), 410, "superseded");
    assert_holds(site, APP_V1 "/refusals/2/body", 3, "k1 a1");
    assert_int_equal(upload(site, 3, "k1 b1 c1"), 201);
    assert_int_equal(app_action(site, "unlock"), 200);
    assert_titled(site, upload(site, 4, "k1 a1 d1"), 410, "superseded");
    assert_holds(site, APP_STATE, 3, "k1 b1 c1");
}

static void a_suspect_needs_a_lock_for_an_encrypted_state(void **state)
{
    struct site *site = *state;

    assert_int_equal(post_encrypted(site, APP_STATE, 4, "base"), 200);
    assert_int_equal(post_encrypted(site, APP_STATE, 5, "theirs"), 200);
    assert_int_equal(post_encrypted(site, APP_STATE, 5, "stale"), 409);
    assert_refused(site, post_encrypted(site, APP_STATE, 6, "raised"), 410, "superseded");
    assert_int_equal(site_lock(site, "LOCK", APP_STATE, "own"), 200);
    assert_int_equal(post_encrypted(site, APP_STATE "?ID=own", 6, "afresh"), 200);
}

static void the_slower_of_two_first_applies_is_told_that_it_saved_nothing(void **state)
{
    struct site *site = *state;
    struct site_text slow = site_token_new(site, "slow", "write:*", NULL);

    assert_int_equal(post(site, 1, "b1"), 200);
    site->token = slow.text;
    assert_refused(site, post(site, 1, "b1"), 410, "superseded");
    clock_sleep_ms(&site->time.clock, SUSPICION_MS);
    assert_int_equal(post(site, 1, "b1"), 200);
}

static void an_expired_token_stores_nothing_under_a_new_name_and_learns_of_no_holder(void **state)
{
    struct site *site = *state;
    struct site_text token = site_token_new(site, "ci", "write:*", "1m");

    assert_int_equal(post(site, 1, "k1"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP_STATE, "admins-lock"), 200);
    site->token = token.text;
    assert_int_equal(site_lock(site, "LOCK", "/state/first", "taken"), 200);
    site->token = SITE_TOKEN;
    assert_int_equal(site_call(site, "UNLOCK", "/state/first", NULL), 200);
    clock_sleep_ms(&site->time.clock, 61000);

    site->token = token.text;
    assert_refused(site, post_to(site, "/state/new?ID=made-up", 1, "a1"), 401, "unauthenticated");
    assert_refused(site, post_to(site, "/state/first?ID=made-up", 1, "a1"), 401, "unauthenticated");
    assert_refused(site, post_to(site, "/state/first?ID=taken", 1, "a1"), 410, "lock_lost");
    assert_refused(site, post_to(site, APP_STATE "?ID=made-up", 2, "a1"), 410, "lock_lost");
    assert_null(strstr(buf_text(&site->answer.body), "admin"));
    assert_titled(site, upload(site, 2, "a2"), 410, "lock_lost");
    assert_null(strstr(buf_text(&site->answer.body), "admins-lock"));

    site->token = SITE_TOKEN;
    assert_holds(site, "/v1/states/first/-/refusals/2/body", 1, "a1");
    assert_holds(site, APP_V1 "/refusals/1/body", 2, "a1");
    assert_reads(site, "/v1/states?all=true", "states.#", "2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_raised_serial_undoes_nothing_that_its_writer_never_read),
        site_test(suspicion_outlasts_decisions_and_other_events_and_ends_after_a_day),
        site_test(a_lock_of_its_own_clears_a_suspect),
        site_test(one_person_without_locks_adds_and_destroys),
        site_test(a_write_that_met_a_fault_or_a_lock_makes_suspect_too),
        site_test(every_later_save_of_an_apply_that_met_a_fault_is_refused),
        site_test(one_person_without_locks_gets_through_two_faults),
        site_test(a_second_overlap_in_one_day_is_judged_from_its_own_base),
        site_test(a_script_that_lost_its_lock_replaces_nothing_under_the_next),
        site_test(a_suspect_needs_a_lock_for_an_encrypted_state),
        site_test(the_slower_of_two_first_applies_is_told_that_it_saved_nothing),
        site_test(an_expired_token_stores_nothing_under_a_new_name_and_learns_of_no_holder),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
