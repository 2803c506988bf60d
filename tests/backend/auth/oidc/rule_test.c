#include "backend/auth/oidc/rule.h"

#include "base/file.h"
#include "tests/support/oidc_site.h"
#include "tests/support/unit.h"

static void assert_earns(const struct oidc_site *fx, const char *claims_text, const char *expected)
{
    json_auto_t *claims = doc_parse(span_of(claims_text));
    SCOPED(grants) grants = {0};
    SCOPED(buf) got = {0};

    assert_non_null(claims);
    for (const struct section *rule = section_next(&fx->settings, "rule", NULL); rule != NULL;
         rule = section_next(&fx->settings, "rule", rule)) {
        rule_apply(rule, claims, &grants);
    }
    for (size_t i = 0; i < grants.count; i++) {
        buf_printf(&got, "%s%s:%s", i == 0 ? "" : " ", action_role(grants.items[i].role),
                   grants.items[i].pattern);
    }
    assert_string_equal(buf_text(&got), expected);
}

static void rules_match_claims_and_values_never_widen_a_pattern(void **state)
{
    static const char *const rows[][2] = {
        {"{\"a\":\"x-1/2-y\",\"b\":7}", "read:both"},
        {"{\"a\":\"x-1-yz\",\"b\":7}", ""},
        {"{\"a\":\"X-1-y\",\"b\":7}", ""},
        {"{\"a\":\"x--y\"}", ""},
        {"{\"cognito:groups\":[1,\"dev\",\"o?[p]\"]}", "read:listed"},
        {"{\"cognito:groups\":[\"oxp\",[\"o?[p]\"]]}", ""},
        {"{\"repo\":\"acme/app\",\"env\":\"qa\"}", "read:acme/app/* read:e/qa read:qa/dev-*"},
        {"{\"repo\":\"acme/app/prod\",\"env\":\"qa/x\"}", ""},
        {"{\"repo\":\"acme/*\",\"env\":\"*\"}", ""},
        {"{\"repo\":\"acme/a*\",\"env\":\"q*\"}", ""},
        {"{\"repo\":\"acme/\",\"env\":\"\"}", ""},
        {"{\"repo\":\"acme/..\",\"env\":[\"qa\"]}", ""},
        {"{\"repo\":\"acme/a\\n\"}", ""},
    };
    struct oidc_site *fx = *state;

    assert_int_equal(
        oidc_site_configure(
            fx, RULE "claim.a = x-*-y\nclaim.b = 7\ngrant = read:both\n"
                     "[rule list]\nissuer = ci\nclaim.cognito:groups = o?[p]\ngrant = read:listed\n"
                     "[rule own]\nissuer = ci\nclaim.repo = acme/*\n"
                     "grant = read:{repo}/*\ngrant = read:e/{env}\ngrant = read:{env}/dev-*\n"),
        ST_OK);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_earns(fx, rows[i][0], rows[i][1]);
    }
}

static void bad_settings_are_named_by_line(void **state)
{
    static const char *const rows[][2] = {
        {"jwks_url = http://issuer.invalid/keys", ":4: [issuer ci] jwks_url: must be an https://"},
        {"ca_file = tests/none", ":4: [issuer ci] ca_file: "},
        {"[issuer b]\naudience = a\nurl = http://localhost.invalid", ":6: [issuer b] url: must be"},
        {"[issuer b]\naudience = a\nurl = https://u:p@b.invalid", ":6: [issuer b] url: must be"},
        {"[issuer b]\nurl = https://b.invalid", ":4: [issuer b]: needs a line `audience"},
        {"[issuer b]\naudience = a\nurl = https://b.invalid\n[issuer c]\naudience = a\nurl = "
         "https://b.invalid",
         ":9: [issuer c] url: is also that of [issuer b]"},
        {"[rule r]\nissuer = b\nclaim.a = b\ngrant = read:a",
         ":5: [rule r] issuer: must be the NAME"},
        {RULE "grant = read:a", ":4: [rule r]: needs a line `claim.NAME"},
        {RULE "claim.repository = */*\nclaim.aud = a\ngrant = read:a",
         ":4: [rule r]: would let in"},
        {APP_RULE "grant = boss:a", ":8: [rule r] grant: there is no such role"},
        {APP_RULE "grant = {role}:a", ":8: [rule r] grant: there is no such role"},
        {APP_RULE "grant = read:a-{b}", ":8: [rule r] grant: a claim must fill a whole segment"},
        {APP_RULE "grant = read:a/{b}*", ":8: [rule r] grant: a claim must fill a whole segment"},
        {APP_RULE "grant = read:{b}-*", ":8: [rule r] grant: a claim must fill a whole segment"},
        {APP_RULE "grant = read:{a}{b}", ":8: [rule r] grant: a claim must fill a whole segment"},
    };
    struct oidc_site *fx = *state;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(oidc_site_configure(fx, rows[i][0]), ST_INVALID);
        assert_contains(fx->err.message, rows[i][1]);
    }
}

/* Adds the page's ini blocks to the settings file `examples`. */
static void add_examples(struct oidc_site *fx, const char *path, struct buf *examples)
{
    SCOPED(buf) page = {0};

    assert_int_equal(file_read(path, 1 << 20, &page, &fx->err), ST_OK);
    for (const char *at = strstr(page.data, "```ini"); at != NULL; at = strstr(at, "```ini")) {
        at += strcspn(at, "\n");
        SCOPED_FREE char *block = span_dup((struct span){at, strcspn(at, "`")});
        struct span whole = span_of(block);
        struct span top = {block, strcspn(block, "[")};
        SCOPED(buf) joined = {0};

        /* Settings that are in no section stand first in a file. */
        buf_add(&joined, top);
        buf_add(&joined, buf_span(examples));
        buf_add(&joined, span_slice(whole, top.len, SIZE_MAX));
        buf_move(examples, &joined);
    }
}

static void examples_in_the_manual_grant_what_they_say(void **state)
{
    struct oidc_site *fx = *state;
    SCOPED(buf) examples = {0};

    add_examples(fx, "docs/reference/oidc.md", &examples);
    add_examples(fx, "docs/guides/ci.md", &examples);
    add_examples(fx, "docs/guides/access.md", &examples);
    assert_int_equal(oidc_site_load(fx, buf_text(&examples)), ST_OK);
#define GITHUB                                                                                     \
    "{\"repository\":\"acme/app\",\"environment\":\"production\",\"repository_owner_id\":"
    assert_earns(fx, GITHUB "\"1234567\",\"ref\":\"refs/heads/main\"}",
                 "write:prod/app outputs:prod/network write:dev/acme/app/*");
    assert_earns(fx, GITHUB "\"1234567\",\"ref\":\"refs/pull/1/merge\"}", "write:dev/acme/app/*");
    assert_earns(fx, GITHUB "\"999\",\"ref\":\"refs/heads/main\"}", "");
#define GITLAB                                                                                     \
    "{\"project_id\":\"7654321\",\"ref\":\"main\",\"ref_protected\":\"true\",\"ref_type\":"
    assert_earns(fx, GITLAB "\"branch\"}", "plan:staging/app write:staging/app");
    assert_earns(fx, GITLAB "\"tag\"}", "plan:staging/app");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        oidc_test(rules_match_claims_and_values_never_widen_a_pattern),
        oidc_test(bad_settings_are_named_by_line),
        oidc_test(examples_in_the_manual_grant_what_they_say),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
