#include <pthread.h>

#include "base/file.h"
#include "tests/support/oidc_site.h"
#include "tests/support/unit.h"

#define READ_RULE RULE "claim.repository = acme/app\ngrant = read:dev/*\n"

static enum status reload(struct oidc_site *fx, const char *url, const char *rules)
{
    SCOPED_FREE char *text = mem_printf("[issuer ci]\nurl = %s\naudience = x\n%s", url, rules);

    assert_int_equal(
        file_replace(fx->settings.config.text, fx->site->folder, span_of(text), &fx->err), ST_OK);
    return oidc_reload_rules(fx->oidc, &fx->err);
}

static void reload_takes_a_good_file_whole_and_nothing_of_a_bad_one(void **state)
{
    struct oidc_site *fx = *state;
    const char *url = fx->issuer->url;

    assert_int_equal(reload(fx, url, READ_RULE), ST_OK);
    assert_int_equal(reload(fx, url, APP_RULE "grant = boss:*\n"), ST_INVALID);
    assert_contains(fx->err.message, "test.ini:8: [rule r] grant");
    assert_int_equal(reload(fx, "https://other.test", APP_RULE), ST_INVALID);
    assert_contains(fx->err.message, "Restart the node");
    assert_int_equal(oidc_site_whoami(fx), 200);
    assert_member(fx->site, "grants", "[\"read:dev/*\"]");

    assert_int_equal(reload(fx, url, ""), ST_OK);
    assert_turned_away(fx, 401, "no rule grants anything");
}

static void a_rename_is_checked_against_the_rules_in_force(void **state)
{
    struct oidc_site *fx = *state;
    json_auto_t *lists = json_object();

    assert_int_equal(reload(fx, fx->issuer->url, READ_RULE), ST_OK);
    oidc_verifier(fx->oidc).list_grants(fx->oidc, lists);
    assert_true(doc_has_text(json_object_get(lists, "r"), "read:dev/*"));
}

static void *ask_for_grants(void *self)
{
    struct oidc_site *fx = self;
    json_auto_t *claims = issuer_claims(fx->issuer, 0);
    bool always = true;

    for (int i = 0; i < 5000; i++) {
        SCOPED(caller) caller = {0};

        always &= oidc_verifier(fx->oidc).regrant(fx->oidc, claims, &caller);
    }
    return always ? self : NULL;
}

static void requests_have_rules_all_through_a_reload(void **state)
{
    struct oidc_site *fx = *state;
    pthread_t thread;
    void *result = NULL;

    assert_int_equal(pthread_create(&thread, NULL, ask_for_grants, fx), 0);
    for (int i = 0; i < 20; i++) {
        assert_int_equal(reload(fx, fx->issuer->url, i % 2 ? APP_RULE : READ_RULE), ST_OK);
    }
    pthread_join(thread, &result);
    assert_non_null(result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        oidc_test(reload_takes_a_good_file_whole_and_nothing_of_a_bad_one),
        oidc_test(a_rename_is_checked_against_the_rules_in_force),
        oidc_test(requests_have_rules_all_through_a_reload),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
