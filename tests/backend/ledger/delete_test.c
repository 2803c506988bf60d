#include "tests/support/site_resources.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define APP "/state/acme/app"
#define DELETE "/v1/states/acme/app/-/delete"
#define WORKSPACE "/api/v2/organizations/acme/workspaces/app"
#define BARE(serial, rest) "{\"version\":4,\"serial\":" #serial ",\"lineage\":\"l\"" rest "}"
#define INSTANCES(mode, list)                                                                      \
    ",\"resources\":[{\"mode\":\"" mode "\",\"type\":\"t\",\"name\":\"n\",\"instances\":[" list    \
    "]}]"

static void put(struct site *site, const char *body)
{
    assert_int_equal(site_call(site, "POST", APP, body), 200);
}

/* The preview, the delete and the cloud API's safe delete follow one rule. */
static void assert_not_empty(struct site *site, unsigned status, const char *why)
{
    assert_int_equal(site_call(site, "POST", DELETE, "{\"dry_run\":true}"), status);
    assert_contains(site_member(site, "message").text, why);
    assert_int_equal(site_call(site, "POST", DELETE, "{}"), status);
    assert_contains(site_member(site, "message").text, why);
    assert_int_equal(site_call(site, "POST", WORKSPACE "/actions/safe-delete", NULL), status);
}

static void an_instance_an_output_a_lock_or_a_refusal_keeps_a_state(void **state)
{
    struct site *site = *state;

    put(site, BARE(1, INSTANCES("managed", "{},{\"deposed\":\"a\"}")));
    assert_not_empty(site, 409, "resource");
    put(site, BARE(2, INSTANCES("data", "{}")));
    assert_not_empty(site, 409, "1 data source");
    put(site, BARE(3, ",\"outputs\":{\"o\":{\"value\":1}}"));
    assert_not_empty(site, 409, "1 output");
    put(site, BARE(4, INSTANCES("managed", "")));
    assert_int_equal(site_call(site, "POST", DELETE, "{\"dry_run\":true}"), 200);
    assert_member(site, "version", "4");

    assert_int_equal(site_lock(site, "LOCK", APP, "a"), 200);
    assert_not_empty(site, 423, "locked");
    assert_int_equal(site_lock(site, "UNLOCK", APP, "a"), 200);
    assert_int_equal(site_call(site, "POST", APP, BARE(2, INSTANCES("managed", "{}"))), 409);
    assert_not_empty(site, 409, "tfledger why");
    assert_int_equal(site_call(site, "POST", DELETE, "{\"force\":true}"), 200);
    assert_member(site, "kind", "delete");
}

static void an_encrypted_or_damaged_state_is_never_empty(void **state)
{
    struct site *site = *state;

    put(site, BARE(1, ""));
    site_flip_bit(site, "states/acme%2Fapp/versions/0000000001.zst", -6);
    site_restart(site);
    assert_not_empty(site, 422, "damaged");
    assert_int_equal(site_call(site, "DELETE", APP, NULL), 200);
    put(site, "{\"serial\":1,\"lineage\":\"l\",\"encrypted_data\":\"x\"}");
    assert_not_empty(site, 422, "OpenTofu encrypted");
}

static void the_role_write_deletes_only_an_empty_state(void **state)
{
    struct site *site = *state;
    struct site_text ci = site_token_new(site, "ci", "write:acme/*", NULL);

    site->token = ci.text;
    put(site, BARE(1, INSTANCES("managed", "{}")));
    assert_refused(site, site_call(site, "POST", DELETE, "{}"), 409, "not_empty");
    assert_refused(site, site_call(site, "POST", DELETE, "{\"force\":true}"), 403, "forbidden");
    assert_int_equal(site_call(site, "DELETE", WORKSPACE, NULL), 403);
    put(site, BARE(2, ""));
    assert_refused(site, site_call(site, "POST", DELETE, "{\"expect\":1}"), 409, "head_moved");
    assert_int_equal(site_call(site, "POST", DELETE, "{\"expect\":2}"), 200);
    assert_int_equal(site_call(site, "GET", APP, NULL), 404);
    put(site, BARE(1, ""));
    assert_int_equal(site_call(site, "DELETE", WORKSPACE, NULL), 204);
    assert_int_equal(site_call(site, "GET", APP, NULL), 404);
}

static void a_protected_state_is_refused_in_the_preview_and_when_forced(void **state)
{
    struct site *site = *state;

    put(site, BARE(1, ""));
    assert_int_equal(site_call(site, "POST", "/v1/matching/acme/*/-/protect", "{}"), 200);
    site_call(site, "POST", DELETE, "{\"dry_run\":true}");
    assert_member(site, "error", "protected");
    site_call(site, "POST", DELETE, "{\"force\":true}");
    assert_member(site, "error", "protected");
}

static void a_protected_workspace_without_a_state_stays(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_call(site, "POST", "/api/v2/organizations/acme/workspaces",
                               "{\"data\":{\"attributes\":{\"name\":\"app\"}}}"),
                     201);
    assert_int_equal(site_call(site, "POST", "/v1/matching/acme/*/-/protect", "{}"), 200);
    site_call(site, "DELETE", WORKSPACE, NULL);
    assert_contains(buf_text(&site->answer.body), "acme/app is protected");
    assert_int_equal(site_call(site, "GET", WORKSPACE, NULL), 200);
}

static void a_frozen_state_is_deleted_only_by_force(void **state)
{
    struct site *site = *state;

    put(site, BARE(1, ""));
    assert_int_equal(site_call(site, "POST", "/v1/matching/acme/*/-/hold", "{\"reason\":\"r\"}"),
                     200);
    assert_refused(site, site_call(site, "POST", DELETE, "{\"dry_run\":true}"), 423, "locked");
    assert_refused(site, site_call(site, "POST", DELETE, "{}"), 423, "locked");
    assert_int_equal(site_call(site, "POST", DELETE, "{\"force\":true}"), 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(an_instance_an_output_a_lock_or_a_refusal_keeps_a_state),
        site_test(an_encrypted_or_damaged_state_is_never_empty),
        site_test(the_role_write_deletes_only_an_empty_state),
        site_test(a_protected_state_is_refused_in_the_preview_and_when_forced),
        site_test(a_protected_workspace_without_a_state_stays),
        site_test(a_frozen_state_is_deleted_only_by_force),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
