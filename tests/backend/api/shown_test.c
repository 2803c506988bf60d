#include "tests/support/site_browser.h"
#include "tests/support/site_run_steps.h"
#include "tests/support/unit.h"

#define WORKSPACE RUNS_V1 "/-/workspace"
#define RUN RUNS_V1 "/-/runs/1"

static struct site_text revision_at(struct site *site, const char *target, const char *path)
{
    assert_int_equal(site_call(site, "GET", target, NULL), 200);
    return site_member(site, path);
}

static unsigned call_with(struct site *site, const char *method, const char *target,
                          struct site_text revision, const char *body)
{
    SCOPED_FREE char *whole = mem_printf("%s?revision=%s", target, revision.text);

    return site_call(site, method, whole, body);
}

static void request_of_another_caller_than_was_shown_is_refused(void **state)
{
    struct site *site = *state;
    struct site_text narrow = site_token_new(site, "ann", "write:dev/*", NULL);

    assert_int_equal(site_call_as(site, narrow.text, "GET", "/v1/whoami", NULL), 200);
    SCOPED_FREE char *header =
        mem_printf("Tfledger-Caller: %s", site_member(site, "revision").text);
    site_token_revoke(site, "ann");
    struct site_text wide = site_token_new(site, "ann", "admin:*", NULL);
    struct site_text same = site_token_new(site, "bob", "write:dev/*", NULL);

    strings_add(&site->headers, span_of(header));
    assert_refused(site, site_call_as(site, wide.text, "POST", "/v1/logins", "{}"), 409,
                   "caller_changed");
    assert_refused(site, site_call_as(site, same.text, "POST", "/v1/logins", "{}"), 409,
                   "caller_changed");
    strings_release(&site->headers);
    assert_reads(site, "/v1/logins", "logins.#", "0");
}

static void revoke_spares_a_newer_token_of_the_same_name(void **state)
{
    struct site *site = *state;

    site_token_new(site, "ci", "write:*", NULL);
    struct site_text seen = revision_at(site, "/v1/tokens", "tokens.0.revision");
    site_switch(site);
    site_token_revoke(site, "ci");
    site_token_new(site, "ci", "write:*", NULL);
    site_switch(site);

    assert_refused(site, call_with(site, "DELETE", "/v1/tokens/ci", seen, NULL), 409, "changed");
    seen = revision_at(site, "/v1/tokens", "tokens.0.revision");
    assert_int_equal(call_with(site, "DELETE", "/v1/tokens/ci", seen, NULL), 200);

    assert_int_equal(site_call(site, "POST", "/v1/logins", "{}"), 200);
    SCOPED_FREE char *login = mem_printf("/v1/logins/%s", site_member(site, "name").text);
    assert_refused(site, call_with(site, "DELETE", login, seen, NULL), 409, "changed");
    seen = revision_at(site, "/v1/logins", "logins.0.revision");
    assert_int_equal(call_with(site, "DELETE", login, seen, NULL), 200);
}

static void save_notices_a_new_sensitive_value_though_it_looks_the_same(void **state)
{
    struct site *site = *state;
    const char *first = "{\"variables\":[{\"key\":\"k\",\"value\":\"1\",\"sensitive\":true}]}";
    const char *second = "{\"variables\":[{\"key\":\"k\",\"value\":\"2\"}]}";
    const char *plain = "{\"variables\":[{\"key\":\"k\",\"value\":\"3\",\"sensitive\":false}]}";

    site_add_key(site);
    assert_int_equal(call_with(site, "POST", WORKSPACE, (struct site_text){"none"}, first), 200);
    struct site_text seen = site_member(site, "revision");
    assert_refused(site, call_with(site, "POST", WORKSPACE, (struct site_text){"none"}, "{}"), 409,
                   "changed");
    assert_int_equal(call_with(site, "POST", WORKSPACE, seen, second), 200);

    assert_refused(site, call_with(site, "POST", WORKSPACE, seen, plain), 409, "changed");
    assert_reads(site, WORKSPACE, "variables.0.sensitive", "true");

    assert_int_equal(site_call(site, "POST", WORKSPACE "/purge", "{\"dry_run\":true}"), 200);
    seen = site_member(site, "revision");
    assert_int_equal(site_call(site, "POST", WORKSPACE, plain), 200);
    assert_refused(site, call_with(site, "POST", WORKSPACE "/purge", seen, "{}"), 409, "changed");
    assert_int_equal(site_call(site, "POST", WORKSPACE "/purge", "{\"dry_run\":true}"), 200);
    assert_int_equal(
        call_with(site, "POST", WORKSPACE "/purge", site_member(site, "revision"), "{}"), 200);
}

static void decision_about_a_run_that_has_moved_on_is_refused(void **state)
{
    struct site *site = *state;

    run_plan(site, RUN_APPLY);
    struct site_text planned = revision_at(site, RUN, "revision");
    assert_int_equal(call_with(site, "POST", RUN "/confirm", planned, "{}"), 200);
    struct site_text queued = site_member(site, "revision");
    /* A repeat after a lost answer changes nothing, and so passes. */
    assert_int_equal(call_with(site, "POST", RUN "/confirm", planned, "{}"), 200);
    run_claim(site);

    assert_refused(site, call_with(site, "POST", RUN "/cancel", queued, "{}"), 409, "changed");
    assert_reads(site, RUN, "canceling", "false");
    assert_int_equal(call_with(site, "POST", RUN "/cancel", site_member(site, "revision"), "{}"),
                     200);
    assert_member(site, "canceling", "true");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(request_of_another_caller_than_was_shown_is_refused),
        site_test(revoke_spares_a_newer_token_of_the_same_name),
        site_test(save_notices_a_new_sensitive_value_though_it_looks_the_same),
        agent_test(decision_about_a_run_that_has_moved_on_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
