/* Walks the table of routes with every role. A new route needs a row in `expectations`. */
#include "backend/api/routes.h"
#include "base/text.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define S "/v1/states/{name}/-"
#define MARK "marker-secret"

enum {
    OUTPUTS = 1 << 0,
    AUDIT = 1 << 1,
    READ = 1 << 2,
    PLAN = 1 << 3,
    WRITE = 1 << 4,
    ADMIN = 1 << 5,
    READERS = READ | PLAN | WRITE | ADMIN,
    ANY_TOKEN = 1 << 6,
    NO_TOKEN = 1 << 7,
    OWN_TOKEN = 1 << 8, /* Takes its token in the body, and none in a header. */
};

static const char *const roles[] = {"outputs", "audit", "read", "plan", "write", "admin"};

static const struct expectation {
    const char *methods;
    const char *pattern;
    unsigned allowed;
} expectations[] = {
    {"LOCK POST PUT", "/state/{name}/lock", PLAN | WRITE | ADMIN},
    {"UNLOCK DELETE", "/state/{name}/lock", PLAN | WRITE | ADMIN},
    {"GET HEAD", "/state/{name}", READERS},
    {"POST PUT", "/state/{name}", WRITE | ADMIN},
    {"DELETE", "/state/{name}", ADMIN},
    {"LOCK", "/state/{name}", PLAN | WRITE | ADMIN},
    {"UNLOCK", "/state/{name}", PLAN | WRITE | ADMIN},
    {"GET HEAD", "/outputs/{name}", OUTPUTS | READERS},
    {"GET", S "/versions", AUDIT | READERS},
    {"GET", S "/versions/{id}", AUDIT | READERS},
    {"GET", S "/versions/{id}/body", READERS},
    {"GET", S "/versions/{id}/resources", AUDIT | READERS},
    {"GET", S "/refusals", AUDIT | READERS},
    {"GET", S "/refusals/{id}", AUDIT | READERS},
    {"GET", S "/refusals/{id}/body", READERS},
    {"GET", S "/why", AUDIT | READERS},
    {"GET", S "/events", AUDIT | READERS},
    {"GET", S "/blame", AUDIT | READERS},
    {"POST", S "/rollback", ADMIN},
    {"POST", S "/import", ADMIN},
    {"DELETE", S "/import", ADMIN},
    {"GET", S "/diff", AUDIT | READERS},
    {"GET", S "/diff/values", READERS},
    {"POST", S "/diff/reveal", READERS},
    {"GET", S "/check", AUDIT | READERS},
    {"GET", S "/at", AUDIT | READERS},
    {"GET", S "/undo", AUDIT | READERS},
    {"POST", S "/undo", ADMIN},
    {"POST", S "/restore", ADMIN},
    {"POST", S "/adopt", ADMIN},
    {"POST", S "/purge", ADMIN},
    {"POST", S "/pin", ADMIN},
    {"POST", S "/unpin", ADMIN},
    {"POST", S "/prune", ADMIN},
    {"POST", S "/unlock", WRITE | ADMIN},
    {"POST", S "/hold", ADMIN},
    {"GET", "/v1/states/{name}", AUDIT | READERS},
    {"GET", "/v1/states", ANY_TOKEN},
    {"GET", "/v1/locks", ANY_TOKEN},
    {"GET", "/v1/audit", ANY_TOKEN},
    {"GET", "/v1/search", ANY_TOKEN},
    {"GET", "/v1/duplicates", ANY_TOKEN},
    {"GET", "/v1/journals", ADMIN},
    {"GET", "/v1/verify", ADMIN},
    {"GET", "/v1/tokens", ADMIN},
    {"POST", "/v1/tokens", ADMIN},
    {"DELETE", "/v1/tokens/{id}", ADMIN},
    {"GET", "/v1/whoami", ANY_TOKEN},
    {"POST", "/v1/session", OWN_TOKEN},
    {"DELETE", "/v1/session", ANY_TOKEN | NO_TOKEN},
    {"GET", "/v1/sign-in", ANY_TOKEN | NO_TOKEN},
    {"GET", "/v1/sign-in/{id}", ANY_TOKEN | NO_TOKEN},
    {"GET", "/v1/sign-in/{id}/callback", ANY_TOKEN | NO_TOKEN},
    {"GET", "/metrics", AUDIT | READERS},
    {"GET HEAD", "/healthz", ANY_TOKEN | NO_TOKEN},
    {"GET HEAD", "/readyz", ANY_TOKEN | NO_TOKEN},
};

static unsigned allowed_on(const struct route *route)
{
    for (size_t i = 0; i < COUNT_OF(expectations); i++) {
        if (text_equals(expectations[i].methods, route->methods) &&
            text_equals(expectations[i].pattern, route->pattern)) {
            return expectations[i].allowed;
        }
    }
    fail_msg("%s %s has no row in `expectations`", route->methods, route->pattern);
    return 0;
}

/* Calls it on dev/app, with the first of its methods. */
static unsigned call(struct site *site, const struct route *route, const char *token)
{
    SCOPED_FREE char *method =
        span_dup((struct span){route->methods, strcspn(route->methods, " ")});
    SCOPED(buf) target = {0};

    for (const char *c = route->pattern; *c != '\0'; c++) {
        if (*c == '{') {
            buf_add_text(&target, span_starts_with(span_of(c), "{name}") ? "dev/app" : "1");
            c = strchr(c, '}');
        } else {
            buf_add_char(&target, *c);
        }
    }
    /* The body is no lock, so that an unlock is not a forced one, and nothing gets locked. */
    return site_call_as(site, token, method, target.data, route->body == BODY_NONE ? NULL : "{}");
}

static void add_state(struct site *site, int64_t serial)
{
    assert_int_equal(site_post(site, "/state/dev/app", serial, "first", MARK), 200);
}

static void walk(struct site *site, size_t role, const char *pattern)
{
    SCOPED_FREE char *grant = mem_printf("%s:%s", roles[role], pattern);
    struct site_text token = site_token_new(site, "walker", grant, NULL);
    bool on_all = text_equals(pattern, "*");
    bool in_scope = on_all || span_starts_with(span_of(pattern), "dev/");

    for (size_t i = 0; i < route_count; i++) {
        unsigned allowed = allowed_on(&routes[i]);
        bool covered = pattern_has_name(routes[i].pattern) ? in_scope : on_all;
        bool expected = (allowed & ANY_TOKEN) != 0 || (covered && (allowed & 1U << role) != 0);
        unsigned status = call(site, &routes[i], token.text);
        const char *body = buf_text(&site->answer.body);
        bool may_see_values = in_scope && 1U << role != AUDIT;

        if (allowed == OWN_TOKEN) {
            assert_int_equal(status, 401);
        } else if (status == 401 || status >= 500 || (status != 403) != expected ||
                   (!may_see_values && strstr(body, MARK) != NULL) ||
                   (!in_scope && status != 403 && strstr(body, "dev/app") != NULL)) {
            fail_msg("%s got %u on %s %s: %s", grant, status, routes[i].methods, routes[i].pattern,
                     body);
        }
    }
    site_token_revoke(site, "walker");
}

static void each_role_opens_its_routes_within_its_pattern(void **state)
{
    static const char *const patterns[] = {"prod/*", "dev", "dev/app", "dev/*", "*"};
    struct site *site = *state;

    add_state(site, 2);
    assert_int_equal(site_post(site, "/state/dev/app", 1, "first", MARK), 409);
    for (size_t role = 0; role < COUNT_OF(roles); role++) {
        for (size_t i = 0; i < COUNT_OF(patterns); i++) {
            walk(site, role, patterns[i]);
        }
    }
}

static void only_health_and_sign_in_are_open_without_a_valid_token(void **state)
{
    struct site *site = *state;
    struct site_text expired = site_token_new(site, "ci", "admin:*", "1m");

    site->time.now_ms += 60000;
    for (size_t i = 0; i < route_count; i++) {
        unsigned expected = (allowed_on(&routes[i]) & NO_TOKEN) != 0 ? 200 : 401;

        /* The site has no provider for an open route's {id} to name. */
        expected = expected == 200 && strstr(routes[i].pattern, "{id}") != NULL ? 400 : expected;
        assert_int_equal(call(site, &routes[i], NULL), expected);
        assert_int_equal(call(site, &routes[i], "wrong"), expected);
        assert_int_equal(call(site, &routes[i], expired.text), expected);
    }
}

static void add_all_answers(struct site *site, const char *token, struct buf *out)
{
    for (size_t i = 0; i < route_count; i++) {
        unsigned status = call(site, &routes[i], token);

        buf_printf(out, "%u %s\n", status, buf_text(&site->answer.body));
    }
}

static void no_answer_tells_whether_a_hidden_state_exists(void **state)
{
    struct site *site = *state;
    struct site_text token = site_token_new(site, "ci", "admin:prod/*", NULL);
    SCOPED(buf) before = {0};
    SCOPED(buf) after = {0};

    add_all_answers(site, token.text, &before);
    add_state(site, 1);
    assert_int_equal(site_lock(site, "LOCK", "/state/dev/app", "a"), 200);
    add_all_answers(site, token.text, &after);
    assert_string_equal(before.data, after.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(each_role_opens_its_routes_within_its_pattern),
        site_test(only_health_and_sign_in_are_open_without_a_valid_token),
        site_test(no_answer_tells_whether_a_hidden_state_exists),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
