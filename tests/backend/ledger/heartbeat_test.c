#include "backend/ledger/lock/takeover.h"
#include "base/text.h"
#include "tests/support/site.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define API "/v1/states/app/-"
#define HEARTBEAT API "/heartbeat"

enum {
    TIMEOUT_MS = 120000,
    INTERVAL_MS = 15000
};

/* A token that carries the context of one run of exec. */
static struct site_text exec_token(const char *name, const char *token)
{
    SCOPED_FREE char *id = exec_id_new(name);
    SCOPED(buf) wrapped = {0};
    struct site_text text;

    context_add_bearer(&(struct context){.exec = id, .commit = "3f9c2e1"}, token, &wrapped);
    text_copy(text.text, sizeof(text.text), wrapped.data);
    return text;
}

static void restart_with_timeout(struct site *site, int64_t timeout_ms)
{
    site->ledger_options.heartbeat_timeout_ms = timeout_ms;
    site_restart(site);
}

static unsigned call_as(struct site *site, const struct site_text *token, const char *method)
{
    return site_call_as(site, token->text, method, HEARTBEAT, NULL);
}

static void lock_as(struct site *site, const struct site_text *token)
{
    site->token = token->text;
    site_call(site, "POST", HEARTBEAT, NULL);
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    site->token = SITE_TOKEN;
}

/* Lets time pass with the node's background job at work. */
static void stay_up(struct site *site, int64_t duration_ms)
{
    for (; duration_ms > 0; duration_ms -= INTERVAL_MS) {
        site->time.now_ms += duration_ms < INTERVAL_MS ? duration_ms : INTERVAL_MS;
        takeover_track_uptime(site->node.ledger);
    }
}

static void silent_lock_is_taken_over_on_record_and_its_late_write_is_kept(void **state)
{
    struct site *site = *state;
    struct site_text job = exec_token("app", SITE_TOKEN);

    restart_with_timeout(site, TIMEOUT_MS);
    lock_as(site, &job);
    stay_up(site, TIMEOUT_MS - 1);
    site_switch(site);
    assert_reads(site, "/v1/locks", "locks.#", "1");
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
    stay_up(site, 1);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 200);
    assert_reads(site, API "/events", "events.0.kind", "takeover");
    assert_member(site, "events.0.reason", "the lock had no heartbeat for 2m");

    assert_int_equal(call_as(site, &job, "POST"), 200);
    assert_contains(site_member(site, "lost").text, "admin took it over");
    assert_refused(site, site_post(site, APP "?ID=A", 1, "a", "late"), 423, "locked");
    assert_reads(site, API "/refusals", "refusals.#", "1");
    assert_int_equal(call_as(site, &job, "DELETE"), 200);
    assert_reads(site, "/v1/locks", "locks.0.id", "B");
}

static void late_heartbeat_renews_a_lock_that_nobody_has_taken(void **state)
{
    struct site *site = *state;
    struct site_text job = exec_token("app", SITE_TOKEN);

    restart_with_timeout(site, TIMEOUT_MS);
    lock_as(site, &job);
    stay_up(site, INT64_C(3) * TIMEOUT_MS);
    assert_int_equal(call_as(site, &job, "POST"), 200);
    assert_member(site, "lock", "A");
    assert_member(site, "interval_ms", "15000");
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
}

static void expired_credential_keeps_and_frees_only_the_lock_that_it_took(void **state)
{
    struct site *site = *state;

    restart_with_timeout(site, TIMEOUT_MS);
    struct site_text job = exec_token("app", site_token_new(site, "ci", "plan:app", "1m").text);

    site->token = job.text;
    assert_int_equal(site_call(site, "LOCK", APP, "{\"ID\":\"A\"}"), 200);
    stay_up(site, INT64_C(2) * TIMEOUT_MS);
    assert_int_equal(site_call(site, "GET", "/v1/whoami", NULL), 401);
    site->token = SITE_TOKEN;
    assert_int_equal(call_as(site, &job, "POST"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
    assert_int_equal(call_as(site, &job, "DELETE"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 200);
    assert_int_equal(call_as(site, &job, "POST"), 401);
}

static void assert_silence_starts_now(struct site *site)
{
    takeover_track_uptime(site->node.ledger);
    stay_up(site, TIMEOUT_MS - 1);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
    stay_up(site, 1);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 200);
}

static void outage_of_all_nodes_is_not_silence(void **state)
{
    struct site *site = *state;
    struct site_text job = exec_token("app", SITE_TOKEN);

    restart_with_timeout(site, TIMEOUT_MS);
    lock_as(site, &job);
    site->time.now_ms += INT64_C(5) * TIMEOUT_MS;
    site_restart(site);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
    assert_silence_starts_now(site);
}

static void restart_of_one_node_is_no_outage(void **state)
{
    struct site *site = *state;
    struct site_text job = exec_token("app", SITE_TOKEN);

    restart_with_timeout(site, TIMEOUT_MS);
    lock_as(site, &job);
    stay_up(site, TIMEOUT_MS);
    site_restart(site);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 200);
}

static struct site *sleeping_site;

static void renew_in_sleep(void *self, int64_t duration_ms)
{
    struct fake_clock *fake = self;
    struct error err;

    fake->now_ms += duration_ms;
    locks_renew(sleeping_site->locks, (struct lock_key){"app", "A"}, 0, &err);
}

/* As after an outage of a proxy, which the nodes cannot see. */
static void heartbeat_that_comes_just_after_the_next_client_keeps_the_lock(void **state)
{
    struct site *site = sleeping_site = *state;
    struct site_text job = exec_token("app", SITE_TOKEN);

    restart_with_timeout(site, TIMEOUT_MS);
    lock_as(site, &job);
    stay_up(site, INT64_C(3) * TIMEOUT_MS);
    site->time.clock.sleep_ms = renew_in_sleep;
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
    assert_reads(site, "/v1/locks", "locks.0.id", "A");
}

static void client_that_a_safeguard_refuses_takes_nothing_over(void **state)
{
    struct site *site = *state;
    struct site_text job = exec_token("app", SITE_TOKEN);

    restart_with_timeout(site, TIMEOUT_MS);
    lock_as(site, &job);
    assert_int_equal(site_post(site, APP "?ID=A", 1, "a", "first"), 200);
    assert_int_equal(site_call(site, "POST", "/v1/matching/app/-/protect", NULL), 200);
    stay_up(site, TIMEOUT_MS);
    assert_refused(site, site_lock(site, "LOCK", APP, "B"), 423, "stack_required");
    assert_member(site, "Operation", "stack_required");
    assert_reads(site, API "/events", "events.#", "1");
    assert_member(site, "events.0.kind", "lock_refusal");
    assert_int_equal(site_post(site, APP "?ID=A", 2, "a", "late"), 200);
}

static void lock_that_gets_no_heartbeats_by_design_stays(void **state)
{
    struct site *site = *state;
    /* A client that a provisioner starts inherits the context that was meant for another state. */
    struct site_text inherited = exec_token("other", SITE_TOKEN);

    restart_with_timeout(site, TIMEOUT_MS);
    lock_as(site, &inherited);
    assert_int_equal(site_lock(site, "LOCK", "/state/plain", "A"), 200);
    site->token = inherited.text;
    assert_int_equal(site_lock(site, "LOCK", "/state/other", "A"), 200);
    site->token = SITE_TOKEN;
    stay_up(site, INT64_C(2) * TIMEOUT_MS);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
    assert_int_equal(site_lock(site, "LOCK", "/state/plain", "B"), 423);
    assert_int_equal(site_lock(site, "LOCK", "/state/other", "B"), 200);
}

static void timeout_of_zero_takes_nothing_over(void **state)
{
    struct site *site = *state;
    struct site_text job = exec_token("app", SITE_TOKEN);

    restart_with_timeout(site, 0);
    lock_as(site, &job);
    stay_up(site, INT64_C(2) * TIMEOUT_MS);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 423);
}

static void two_jobs_with_one_token_do_not_touch_each_others_lock(void **state)
{
    struct site *site = *state;
    struct site_text job = exec_token("app", SITE_TOKEN);
    struct site_text waiting = exec_token("app", SITE_TOKEN);

    restart_with_timeout(site, TIMEOUT_MS);
    lock_as(site, &job);
    assert_int_equal(call_as(site, &waiting, "POST"), 200);
    assert_true(json_is_null(json_object_get(site->json, "lock")));
    assert_int_equal(call_as(site, &waiting, "DELETE"), 200);
    assert_refused(site, site_call(site, "DELETE", HEARTBEAT, NULL), 400, "bad_request");
    assert_reads(site, "/v1/locks", "locks.0.context.commit", "3f9c2e1");

    assert_int_equal(call_as(site, &job, "DELETE"), 200);
    assert_member(site, "released.id", "A");
    assert_reads(site, API "/events", "events.0.reason",
                 "the client ended without releasing its lock");
    assert_reads(site, "/v1/locks", "locks.#", "0");
}

static void context_around_a_wrong_token_opens_nothing(void **state)
{
    struct site *site = *state;
    struct site_text wrong = exec_token("app", "guess");
    struct site_text empty = exec_token("app", "");

    assert_int_equal(call_as(site, &wrong, "POST"), 401);
    assert_int_equal(call_as(site, &empty, "POST"), 401);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(silent_lock_is_taken_over_on_record_and_its_late_write_is_kept),
        site_test(late_heartbeat_renews_a_lock_that_nobody_has_taken),
        site_test(expired_credential_keeps_and_frees_only_the_lock_that_it_took),
        site_test(outage_of_all_nodes_is_not_silence),
        site_test(restart_of_one_node_is_no_outage),
        site_test(heartbeat_that_comes_just_after_the_next_client_keeps_the_lock),
        site_test(client_that_a_safeguard_refuses_takes_nothing_over),
        site_test(lock_that_gets_no_heartbeats_by_design_stays),
        site_test(timeout_of_zero_takes_nothing_over),
        site_test(two_jobs_with_one_token_do_not_touch_each_others_lock),
        site_test(context_around_a_wrong_token_opens_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
