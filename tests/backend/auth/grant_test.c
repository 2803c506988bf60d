#include "backend/auth/caller.h"
#include "tests/support/unit.h"

static bool covers(const char *grant, const char *name)
{
    SCOPED(grants) grants = {0};
    struct error err;

    assert_int_equal(grants_add(&grants, grant, &err), ST_OK);
    assert_false(grants_allow(&grants, (enum action)0, name));
    return grants_allow(&grants, ACTION_READ, name);
}

static void patterns_cover_whole_segments(void **state)
{
    (void)state;
    assert_true(covers("read:dev/*", "dev/app"));
    assert_true(covers("read:dev/*", "dev/eu/app"));
    assert_false(covers("read:dev/*", "dev"));
    assert_false(covers("read:dev/*", "develop/app"));
    assert_false(covers("read:dev/*", "Dev/app"));
    assert_false(covers("read:dev/*", NULL));
    assert_true(covers("read:a:b", "a:b"));
    assert_false(covers("read:dev", "dev/app"));
    assert_false(covers("read:dev", NULL));
    assert_true(covers("read:*", "any/thing"));
    assert_true(covers("read:*", NULL));
}

static void an_asterisk_may_end_a_segment(void **state)
{
    (void)state;
    assert_true(covers("read:acme/dev-*", "acme/dev-eu"));
    assert_true(covers("read:acme/dev-*", "acme/dev-"));
    assert_true(covers("read:acme/dev-*", "acme/dev-eu/app"));
    assert_false(covers("read:acme/dev-*", "acme/dev"));
    assert_false(covers("read:acme/dev-*", "acme/prod"));
    assert_false(covers("read:acme/dev-*", "other/acme/dev-eu"));
    assert_false(covers("read:a*", NULL));
}

static void a_pattern_is_covered_only_by_one_as_wide(void **state)
{
    (void)state;
    assert_true(covers("read:acme/*", "acme/dev-*"));
    assert_true(covers("read:acme/dev-*", "acme/dev-*"));
    assert_false(covers("read:acme/dev-*", "acme/dev*"));
    assert_false(covers("read:acme/dev", "acme/dev*"));
    assert_false(covers("read:acme/*", "*"));
}

static void a_role_holds_only_on_its_own_pattern(void **state)
{
    SCOPED(grants) grants = {0};
    struct error err;

    (void)state;
    assert_int_equal(grants_add(&grants, "admin:dev/*", &err), ST_OK);
    assert_int_equal(grants_add(&grants, "audit:*", &err), ST_OK);
    assert_int_equal(grants_add(&grants, "audit:*", &err), ST_OK);
    assert_int_equal(grants.count, 2);
    assert_true(grants_allow(&grants, ACTION_AUDIT, "prod/app"));
    assert_false(grants_allow(&grants, ACTION_OUTPUTS, "prod/app"));
    assert_false(grants_allow(&grants, ACTION_ADMIN, NULL));
}

static void bad_grants_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"write", "ROLE:PATTERN"},     {"Write:dev", "no such role"},
        {":dev", "no such role"},      {"read:", "empty"},
        {"read:dev/", "slash"},        {"read:*/app", "only end"},
        {"read:dev-*-eu", "only end"}, {"read:dev*/", "only end"},
        {"read:dev/**", "only end"},   {"read:/*", "empty segment"},
        {"read:dev/../*", "'..'"},     {"read:a\nb", "control character"},
    };
    SCOPED(grants) grants = {0};
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(grants_add(&grants, cases[i][0], &err), ST_INVALID);
        assert_contains(err.message, cases[i][1]);
    }
    assert_int_equal(grants.count, 0);
}

static void no_token_can_be_named_like_another_kind_of_actor(void **state)
{
    static const enum caller_kind kinds[] = {CALLER_ANONYMOUS, CALLER_ADMIN, CALLER_OIDC,
                                             CALLER_CERTIFICATE};
    struct caller caller = {0};
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        caller_set_name(&caller, kinds[i], kinds[i] >= CALLER_OIDC ? "ci" : NULL);
        assert_int_equal(caller_check_token_name(caller.actor, &err), ST_INVALID);
    }
    assert_int_equal(caller_check_token_name("ci", &err), ST_OK);
}

static void long_names_stay_apart(void **state)
{
    SCOPED_FREE char *one = mem_printf("%0400d", 1);
    SCOPED_FREE char *two = mem_printf("%0400d", 2);
    struct caller first = {0};
    struct caller second = {0};

    (void)state;
    caller_set_name(&first, CALLER_OIDC, one);
    caller_set_name(&second, CALLER_OIDC, two);
    assert_string_not_equal(first.actor, second.actor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_cover_whole_segments),
        cmocka_unit_test(an_asterisk_may_end_a_segment),
        cmocka_unit_test(a_pattern_is_covered_only_by_one_as_wide),
        cmocka_unit_test(a_role_holds_only_on_its_own_pattern),
        cmocka_unit_test(bad_grants_are_explained),
        cmocka_unit_test(no_token_can_be_named_like_another_kind_of_actor),
        cmocka_unit_test(long_names_stay_apart),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
