#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define S "/v1/states/app/-"

static void plan_releases_only_its_own_lock(void **state)
{
    struct site *site = *state;
    struct site_text mine = site_token_new(site, "mine", "plan:app", NULL);
    struct site_text other = site_token_new(site, "other", "plan:app", NULL);
    struct site_text writer = site_token_new(site, "writer", "write:app", NULL);

    assert_int_equal(site_post(site, APP, 1, "a", "x"), 200);
    site->token = mine.text;
    assert_int_equal(site_lock_for_plan(site, "LOCK", APP, "a"), 200);
    assert_refused(site, site_call(site, "UNLOCK", APP, NULL), 403, "forbidden");
    site->token = other.text;
    assert_refused(site, site_lock_for_plan(site, "UNLOCK", APP, "a"), 403, "forbidden");
    assert_refused(site, site_lock_for_plan(site, "DELETE", APP "/lock", "a"), 403, "forbidden");
    assert_reads(site, "/v1/locks", "locks.0.actor", "mine");
    site->token = mine.text;
    assert_int_equal(site_lock_for_plan(site, "UNLOCK", APP, "a"), 200);
    assert_reads(site, S "/events", "events.#", "0");

    assert_int_equal(site_lock_for_plan(site, "LOCK", APP, "b"), 200);
    assert_int_equal(site_call_as(site, writer.text, "UNLOCK", APP, NULL), 200);
    assert_reads(site, S "/events", "events.0.actor", "writer");
}

static void apply_that_could_not_write_is_stopped_at_its_lock(void **state)
{
    struct site *site = *state;
    struct site_text planner = site_token_new(site, "planner", "plan:app", NULL);

    site->token = planner.text;
    assert_refused(site, site_lock(site, "LOCK", APP, "a"), 403, "forbidden");
    assert_contains(site_member(site, "message").text, "needs the role write on app");
    assert_refused(site, site_lock(site, "POST", APP "/lock", "a"), 403, "forbidden");
    assert_reads(site, "/v1/locks", "locks.#", "0");
    assert_int_equal(site_lock_for_plan(site, "LOCK", APP, "a"), 200);
}

static void only_an_admin_releases_a_hold(void **state)
{
    struct site *site = *state;
    struct site_text admin = site_token_new(site, "ops", "admin:app", NULL);

    assert_int_equal(site_post(site, APP, 1, "a", "x"), 200);
    assert_int_equal(site_call_as(site, admin.text, "POST", S "/hold", "{\"reason\":\"x\"}"), 200);
    struct site_text id = site_member(site, "id");
    /* Not even the same actor, once it is no admin. */
    site_token_revoke(site, "ops");
    struct site_text writer = site_token_new(site, "ops", "write:app", NULL);
    site->token = writer.text;
    assert_int_equal(site_call(site, "UNLOCK", APP, NULL), 403);
    assert_int_equal(site_call(site, "DELETE", APP "/lock", NULL), 403);
    assert_int_equal(site_lock(site, "UNLOCK", APP, id.text), 403);
    assert_int_equal(site_call(site, "POST", S "/unlock", NULL), 403);
    assert_int_equal(site_call_as(site, SITE_TOKEN, "POST", S "/unlock", NULL), 200);
    assert_member(site, "released.id", id.text);
}

static void add_locked_state(struct site *site, const char *folder, int number)
{
    SCOPED_FREE char *target = mem_printf("/state/%s/%03d", folder, number);

    assert_int_equal(site_post(site, target, 1, "first", "x"), 200);
    assert_int_equal(site_lock(site, "LOCK", target, "a"), 200);
}

static void pages_leave_no_trace_of_hidden_names(void **state)
{
    static const char *const lists[][3] = {{"/v1/states", "states.#", "states.0.name"},
                                           {"/v1/locks", "locks.#", "locks.0.name"}};
    struct site *site = *state;
    struct site_text token = site_token_new(site, "ci", "audit:dev/*", NULL);

    add_locked_state(site, "before", 0);
    add_locked_state(site, "prod", 0);
    for (int i = 0; i < 100; i++) {
        add_locked_state(site, "dev", i);
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        assert_int_equal(site_call_as(site, token.text, "GET", lists[i][0], NULL), 200);
        assert_member(site, lists[i][1], "100");
        assert_member(site, "next", "null");
    }
    add_locked_state(site, "dev", 100);
    site->token = token.text;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        SCOPED_FREE char *rest = mem_printf("%s?after=dev/099", lists[i][0]);

        assert_reads(site, lists[i][0], "next", "dev/099");
        assert_reads(site, rest, lists[i][1], "1");
        assert_member(site, lists[i][2], "dev/100");
    }
    site->token = SITE_TOKEN;
}

/* Takes the lock "a" on app with a token that then expires. */
static struct site_text outlive_token(struct site *site, const char *grant)
{
    assert_int_equal(site_post(site, APP, 1, "first", "old"), 200);

    struct site_text token = site_token_new(site, "ci", grant, "1m");
    site->token = token.text;
    bool only_plans = span_starts_with(span_of(grant), "plan:");
    assert_int_equal((only_plans ? site_lock_for_plan : site_lock)(site, "LOCK", APP, "a"), 200);
    site->token = SITE_TOKEN;
    site->time.now_ms += 60000;
    return token;
}

static void an_expired_token_finishes_its_apply_and_no_more(void **state)
{
    struct site *site = *state;
    struct site_text token = outlive_token(site, "admin:*");

    site_switch(site);
    site->token = token.text;
    assert_state(site, APP, 1, "first", "old");
    assert_int_equal(site_post(site, APP "?ID=a", 2, "first", "new"), 200);
    assert_int_equal(site_post(site, APP, 3, "first", "no ID"), 401);
    assert_int_equal(site_call(site, "GET", "/state/other", NULL), 401);
    assert_int_equal(site_call(site, "GET", S "/versions", NULL), 401);
    assert_int_equal(site_call(site, "UNLOCK", APP, NULL), 403);
    assert_int_equal(site_lock(site, "LOCK", "/state/other", "b"), 401);
    assert_int_equal(site_lock(site, "UNLOCK", APP, "a"), 200);
    assert_int_equal(site_call(site, "GET", APP, NULL), 401);
    assert_int_equal(site_lock(site, "LOCK", APP, "a"), 401);
    assert_contains(site_member(site, "message").text, "expired at");
}

static void grace_adds_no_grant(void **state)
{
    struct site *site = *state;
    struct site_text token = outlive_token(site, "plan:app");

    site->token = token.text;
    assert_int_equal(site_post(site, APP "?ID=a", 2, "first", "new"), 401);
    assert_int_equal(site_lock_for_plan(site, "UNLOCK", APP, "a"), 200);
}

static void an_expired_tokens_write_is_kept_once_its_lock_is_gone(void **state)
{
    struct site *site = *state;
    struct site_text token = outlive_token(site, "write:app");

    assert_int_equal(site_call(site, "UNLOCK", APP, NULL), 200);
    site->token = token.text;
    assert_refused(site, site_post(site, APP "?ID=a", 2, "first", "new"), 410, "lock_lost");
    site->token = SITE_TOKEN;
    assert_int_equal(site_lock(site, "LOCK", APP, "b"), 200);
    site->token = token.text;
    assert_refused(site, site_post(site, APP "?ID=a", 3, "first", "newer"), 410, "lock_lost");

    site->token = SITE_TOKEN;
    assert_reads(site, S "/refusals", "refusals.#", "2");
    assert_state(site, APP, 1, "first", "old");
}

static void an_expired_token_cannot_use_a_lock_that_its_namesake_took(void **state)
{
    struct site *site = *state;

    outlive_token(site, "write:app");
    site_token_revoke(site, "ci");
    struct site_text namesake = site_token_new(site, "ci", "write:app", "1m");
    site->time.now_ms += 60000;
    site->token = namesake.text;
    assert_int_equal(site_call(site, "GET", APP, NULL), 401);
    assert_int_equal(site_post(site, APP "?ID=a", 2, "first", "new"), 401);
    assert_int_equal(site_lock(site, "UNLOCK", APP, "a"), 401);
    site->token = SITE_TOKEN;
    assert_reads(site, S "/refusals", "refusals.#", "0");
}

static void grace_ends(void **state)
{
    struct site *site = *state;
    struct site_text token = outlive_token(site, "write:app");

    site->token = token.text;
    site->time.now_ms += SITE_GRACE_MS - 1;
    assert_int_equal(site_post(site, APP "?ID=a", 2, "first", "new"), 200);
    site->time.now_ms += 1;
    assert_int_equal(site_post(site, APP "?ID=a", 3, "first", "late"), 401);
}

static void revocation_beats_grace(void **state)
{
    struct site *site = *state;
    struct site_text token = outlive_token(site, "write:app");

    site_token_revoke(site, "ci");
    site->token = token.text;
    assert_int_equal(site_post(site, APP "?ID=a", 2, "first", "new"), 401);
    assert_int_equal(site_call(site, "GET", APP, NULL), 401);
}

static void the_fingerprint_stays_on_the_lock(void **state)
{
    static const char *const targets[] = {"/v1/locks", "/v1/states/app", S "/events"};
    struct site *site = *state;
    struct caller caller = {0};

    caller_set_expiry(&caller, 1, span_of(outlive_token(site, "write:app").text));
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        if (i == COUNT_OF(targets) - 1) {
            assert_int_equal(site_call(site, "UNLOCK", APP, NULL), 200);
        }
        assert_int_equal(site_call(site, "GET", targets[i], NULL), 200);
        assert_contains(site->answer.body.data, "\"ci\"");
        assert_null(strstr(site->answer.body.data, caller.fingerprint.text));
    }
}

static void begin_write(struct site *site, struct http_request *request, const char *token)
{
    SCOPED_FREE char *header = mem_printf("Bearer %s", token);
    struct http_app app = api_app(site->node.api);

    http_request_init(request, "POST", APP);
    http_request_add_header(request, SPAN("Authorization"), span_of(header));
    app.begin(app.self, request);
}

static void revoke_ci_during_upload(struct site *site, const char *token)
{
    struct http_app app = api_app(site->node.api);
    SCOPED(http_request) request = {0};

    begin_write(site, &request, token);
    assert_int_equal(request.reply.status, 0);
    app.receive(app.self, &request, span_of(site_state(1, "first", "x").text));
    site_token_revoke(site, "ci");
    app.handle(app.self, &request);
    app.end(app.self, &request, true);
    assert_int_equal(request.reply.status, 401);
    assert_int_equal(site_call(site, "GET", APP, NULL), 404);
}

static void revocation_stops_an_upload_that_is_arriving(void **state)
{
    struct site *site = *state;

    revoke_ci_during_upload(site, site_token_new(site, "ci", "write:app", NULL).text);

    struct site_text parent = site_token_new(site, "ci", "write:app", NULL);
    assert_int_equal(site_call_as(site, parent.text, "POST", "/v1/logins", NULL), 200);
    revoke_ci_during_upload(site, site_member(site, "secret").text);
}

static int64_t delay_for(struct site *site, const char *token)
{
    struct http_app app = api_app(site->node.api);
    SCOPED(http_request) request = {0};

    begin_write(site, &request, token);
    app.end(app.self, &request, false);
    return request.reply.delay_ms;
}

static void only_failures_are_slowed(void **state)
{
    struct site *site = *state;

    for (int i = 0; i < 5; i++) {
        assert_int_equal(delay_for(site, "wrong"), 0);
    }
    assert_int_equal(delay_for(site, "wrong"), 125);
    assert_int_equal(delay_for(site, SITE_TOKEN), 0);
    assert_int_equal(delay_for(site, "wrong"), 250);
}

static void a_secret_given_as_a_name_is_not_logged_or_stored(void **state)
{
    struct site *site = *state;
    struct site_text token = site_token_new(site, "ci", "read:*", NULL);
    SCOPED_FREE char *target = mem_printf("/v1/tokens/%s", token.text);
    SCOPED_FREE char *body = mem_printf("{\"name\":\"%s\",\"grants\":[\"read:*\"]}", token.text);
    SCOPED_FREE char *logged = NULL;
    size_t len = 0;

    site->log.stream = open_memstream(&logged, &len);
    unsigned status = site_call(site, "DELETE", target, NULL);
    fclose(site->log.stream);
    site->log.stream = NULL;
    assert_contains(logged, "/v1/tokens/tfl_");
    assert_null(strstr(logged, token.text));
    assert_int_equal(status, 400);
    assert_contains(site_member(site, "message").text, "secret");
    assert_int_equal(site_call(site, "POST", "/v1/tokens", body), 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(plan_releases_only_its_own_lock),
        site_test(apply_that_could_not_write_is_stopped_at_its_lock),
        site_test(only_an_admin_releases_a_hold),
        site_test(pages_leave_no_trace_of_hidden_names),
        site_test(an_expired_token_finishes_its_apply_and_no_more),
        site_test(grace_adds_no_grant),
        site_test(an_expired_tokens_write_is_kept_once_its_lock_is_gone),
        site_test(an_expired_token_cannot_use_a_lock_that_its_namesake_took),
        site_test(grace_ends),
        site_test(revocation_beats_grace),
        site_test(the_fingerprint_stays_on_the_lock),
        site_test(revocation_stops_an_upload_that_is_arriving),
        site_test(only_failures_are_slowed),
        site_test(a_secret_given_as_a_name_is_not_logged_or_stored),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
