#include "tests/support/roles.h"

#include "backend/cloud/ids.h"
#include "base/text.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define MARK "marker-secret"

static const char *const roles[] = {"outputs", "audit", "read", "plan", "write", "admin", "agent"};
static const unsigned role_bits[] = {OUTPUTS, AUDIT, READ, PLAN, WRITE, ADMIN, AGENT};

struct step {
    const struct route *route;
    unsigned allowed;
    char *target;
    const char *body;
    bool is_about_state;
};

struct tour {
    struct site *site;
    struct step *steps;
    size_t count;
};

static unsigned allowed_on(const struct role_walk *walk, const struct route *route)
{
    for (size_t i = 0; i < walk->expectation_count; i++) {
        if (text_equals(walk->expectations[i].methods, route->methods) &&
            text_equals(walk->expectations[i].pattern, route->pattern)) {
            return walk->expectations[i].allowed;
        }
    }
    fail_msg("%s %s has no row in `expectations`", route->methods, route->pattern);
    return 0;
}

static struct role_sample sample_for(const struct role_walk *walk, const struct route *route)
{
    for (const struct role_sample *sample = walk->samples;
         sample != NULL && sample->pattern != NULL; sample++) {
        if (sample->body != NULL ? text_equals(route->pattern, sample->pattern)
                                 : span_starts_with(span_of(route->pattern), sample->pattern)) {
            return *sample;
        }
    }
    return (struct role_sample){0};
}

static struct step step_of(const struct role_walk *walk, const struct route *route)
{
    static const struct name name = {"dev/app", "dev%2Fapp"};
    struct role_sample sample = sample_for(walk, route);
    bool by_name = strstr(route->pattern, "{org}/workspaces/{id}") != NULL;
    struct cloud_id id =
        sample.id_kind == NULL ? (struct cloud_id){"1"} : cloud_id_of(sample.id_kind, 1, &name);
    struct buf target = {0};

    for (const char *c = route->pattern; *c != '\0'; c++) {
        if (*c != '{') {
            buf_add_char(&target, *c);
            continue;
        }
        buf_add_text(&target, span_starts_with(span_of(c), "{name}")  ? name.text
                              : span_starts_with(span_of(c), "{org}") ? "dev"
                              : by_name                               ? "app"
                                                                      : id.text);
        c = strchr(c, '}');
    }
    /* The body is no lock, so that an unlock is not a forced one, and nothing gets locked. */
    const char *body = sample.body != NULL ? sample.body : "{}";
    return (struct step){route, allowed_on(walk, route), buf_detach(&target),
                         route->body == BODY_NONE ? NULL : body,
                         pattern_has_name(route->pattern) || by_name || sample.pattern != NULL};
}

static int tour_setup(void **state)
{
    const struct role_walk *walk = *state;
    struct tour *tour = mem_alloc(sizeof(*tour));

    site_setup(state);
    tour->site = *state;
    tour->site->run_limits.on = true;
    site_restart(tour->site);
    for (const struct route_table *const *table = walk->tables; *table != NULL; table++) {
        for (size_t i = 0; i < (*table)->route_count; i++) {
            tour->steps = mem_grow(tour->steps, tour->count, sizeof(*tour->steps));
            tour->steps[tour->count++] = step_of(walk, &(*table)->routes[i]);
        }
    }
    *state = tour;
    return 0;
}

static int tour_teardown(void **state)
{
    struct tour *tour = *state;

    for (size_t i = 0; i < tour->count; i++) {
        free(tour->steps[i].target);
    }
    *state = tour->site;
    free(tour->steps);
    free(tour);
    return site_teardown(state);
}

/* With the first of its methods. */
static unsigned call(struct site *site, const struct step *step, const char *token)
{
    const char *methods = step->route->methods;
    SCOPED_FREE char *method = span_dup((struct span){methods, strcspn(methods, " ")});

    return site_call_as(site, token, method, step->target, step->body);
}

static void add_state(struct site *site, int64_t serial)
{
    assert_int_equal(site_post(site, "/state/dev/app", serial, "first", MARK), 200);
}

/* Undoes what an earlier step did by locking or deleting. */
static void restore_state(struct site *site)
{
    site_call(site, "UNLOCK", "/state/dev/app", NULL);
    if (site_call(site, "GET", "/state/dev/app", NULL) != 200) {
        add_state(site, 2);
    }
}

static void walk_as(struct tour *tour, size_t role, const char *pattern)
{
    struct site *site = tour->site;
    SCOPED_FREE char *grant = mem_printf("%s:%s", roles[role], pattern);
    struct site_text token = site_token_new(site, "walker", grant, NULL);
    bool on_all = text_equals(pattern, "*");
    bool in_scope = on_all || text_equals(pattern, "dev/app") || text_equals(pattern, "dev/a*");

    for (const struct step *step = tour->steps; step < tour->steps + tour->count; step++) {
        bool covered =
            (step->allowed & ANY_PATTERN) != 0 || (step->is_about_state ? in_scope : on_all);
        bool expected =
            (step->allowed & ANY_TOKEN) != 0 || (covered && (step->allowed & role_bits[role]) != 0);
        unsigned status = call(site, step, token.text);
        const char *body = buf_text(&site->answer.body);
        bool may_see_values = in_scope && (role_bits[role] & (AUDIT | AGENT)) == 0;

        if (step->allowed == OWN_TOKEN) {
            assert_int_equal(status, 401);
        } else if (status == 401 || status >= 500 || (status != 403) != expected ||
                   (!may_see_values && strstr(body, MARK) != NULL) ||
                   (!in_scope && status != 403 &&
                    (strstr(body, "dev/app") != NULL || strstr(body, "\"app\"") != NULL))) {
            fail_msg("%s got %u on %s %s: %s", grant, status, step->route->methods,
                     step->route->pattern, body);
        }
        if (status < 300 && !span_starts_with(span_of(step->route->methods), "GET")) {
            restore_state(site);
        }
    }
    site_token_revoke(site, "walker");
}

static void each_role_opens_its_routes_within_its_pattern(void **state)
{
    static const char *const patterns[] = {"dev/b*", "dev", "dev/app", "dev/a*", "*"};
    struct tour *tour = *state;

    add_state(tour->site, 2);
    assert_int_equal(site_post(tour->site, "/state/dev/app", 1, "first", MARK), 409);
    for (size_t role = 0; role < COUNT_OF(roles); role++) {
        for (size_t i = 0; i < COUNT_OF(patterns); i++) {
            walk_as(tour, role, patterns[i]);
        }
    }
}

static void only_the_open_routes_answer_without_a_valid_token(void **state)
{
    struct tour *tour = *state;
    struct site_text expired = site_token_new(tour->site, "ci", "admin:*", "1m");
    const char *const tokens[] = {NULL, "wrong", expired.text};

    tour->site->time.now_ms += 60000;
    for (const struct step *step = tour->steps; step < tour->steps + tour->count; step++) {
        for (size_t i = 0; i < COUNT_OF(tokens); i++) {
            if (tokens[i] == expired.text && (step->allowed & KEEPS_LATE) != 0) {
                continue;
            }
            unsigned status = call(tour->site, step, tokens[i]);
            bool as_expected = (step->allowed & NO_TOKEN) == 0 ? status == 401
                               : (step->allowed & FAILS) == 0  ? status < 400
                                                               : status / 100 == 4 && status != 401;

            if (!as_expected) {
                fail_msg("a stranger got %u on %s %s", status, step->route->methods,
                         step->route->pattern);
            }
        }
    }
}

static void add_all_answers(struct tour *tour, const char *token, struct buf *out)
{
    for (size_t i = 0; i < tour->count; i++) {
        unsigned status = call(tour->site, &tour->steps[i], token);

        buf_printf(out, "%u %s\n", status, buf_text(&tour->site->answer.body));
    }
}

static void no_answer_tells_whether_a_hidden_state_exists(void **state)
{
    struct tour *tour = *state;
    struct site_text token = site_token_new(tour->site, "ci", "admin:prod/*", NULL);
    SCOPED(buf) before = {0};
    SCOPED(buf) after = {0};

    add_all_answers(tour, token.text, &before);
    add_state(tour->site, 1);
    assert_int_equal(site_lock(tour->site, "LOCK", "/state/dev/app", "a"), 200);
    add_all_answers(tour, token.text, &after);
    assert_string_equal(before.data, after.data);
}

#define tour_test(test)                                                                            \
    cmocka_unit_test_prestate_setup_teardown(test, tour_setup, tour_teardown, (void *)walk)

int roles_run_tests(const struct role_walk *walk)
{
    const struct CMUnitTest tests[] = {
        tour_test(each_role_opens_its_routes_within_its_pattern),
        tour_test(only_the_open_routes_answer_without_a_valid_token),
        tour_test(no_answer_tells_whether_a_hidden_state_exists),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
