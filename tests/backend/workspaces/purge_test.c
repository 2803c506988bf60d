/* Removing the earlier values of variables. */
#include "backend/workspaces/registry.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define APP "/v1/states/acme/app/-/workspace"
#define OTHER "/v1/states/acme/other/-/workspace"

static void set(struct site *site, const char *workspace, int value)
{
    SCOPED_FREE char *body =
        mem_printf("{\"variables\":[{\"key\":\"a\",\"value\":\"%d\"}]}", value);

    assert_int_equal(site_call(site, "POST", workspace, body), 200);
}

static void purge(struct site *site, const char *body, const char *count)
{
    assert_int_equal(site_call(site, "POST", APP "/purge", body), 200);
    assert_member(site, "entries.#", count);
}

static bool has_body(struct site *site, int64_t number)
{
    json_auto_t *document = NULL;
    struct error err;
    enum status status = journal_read_document(ledger_journals(site->node.ledger),
                                               WORKSPACES_JOURNAL, number, &document, &err);

    assert_true(status == ST_OK || err.cause == CAUSE_PURGED);
    return status == ST_OK;
}

static void only_this_workspaces_replaced_values_go(void **state)
{
    struct site *site = *state;

    set(site, APP, 1);
    set(site, OTHER, 2);
    set(site, OTHER, 3);
    set(site, APP, 4);
    assert_int_equal(site_call(site, "POST", APP, "{\"project\":\"web\"}"), 200);
    purge(site, "{\"dry_run\":true}", "1");
    assert_int_equal(site_call(site, "POST", APP "/purge", "{\"dry_run\":\"yes\"}"), 400);
    assert_true(has_body(site, 1));

    site_switch(site);
    purge(site, "{\"reason\":\"leak\"}", "1");
    assert_false(has_body(site, 1));
    assert_true(has_body(site, 2));
    purge(site, NULL, "0");
    site_switch(site);
    assert_reads(site, APP, "variables.0.value", "4");
    assert_reads(site, "/v1/audit?kind=workspace_purge", "entries.#", "1");
    assert_member(site, "entries.0.state", "acme/app");
    assert_member(site, "entries.0.reason", "leak");
}

static void a_deleted_workspace_can_be_purged_and_a_mistyped_one_cannot(void **state)
{
    struct site *site = *state;

    set(site, APP, 1);
    assert_int_equal(site_call(site, "DELETE", "/api/v2/organizations/acme/workspaces/app", NULL),
                     204);
    purge(site, NULL, "1");
    assert_false(has_body(site, 1));
    assert_refused(site, site_call(site, "GET", APP, NULL), 404, "no_workspace");
    assert_refused(site, site_call(site, "POST", OTHER "/purge", NULL), 404, "no_workspace");
}

static void a_purge_can_meet_a_snapshot(void **state)
{
    struct site *site = *state;

    for (int i = 1; i < REGISTRY_SNAPSHOT_EVERY; i++) {
        set(site, APP, i);
    }
    purge(site, NULL, "126");
    purge(site, NULL, "0");
    assert_true(has_body(site, REGISTRY_SNAPSHOT_EVERY));
    site_restart(site);
    assert_reads(site, APP, "variables.0.value", "127");
}

static void damage_is_reported_and_spares_what_may_be_current(void **state)
{
    struct site *site = *state;

    set(site, APP, 1);
    set(site, APP, 2);
    set(site, APP, 3);
    site_flip_bit(site, "system/workspaces/0000000003.zst", 20);
    purge(site, NULL, "1");
    assert_member(site, "damaged.0", "3");
    assert_true(has_body(site, 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(only_this_workspaces_replaced_values_go),
        site_test(a_deleted_workspace_can_be_purged_and_a_mistyped_one_cannot),
        site_test(a_purge_can_meet_a_snapshot),
        site_test(damage_is_reported_and_spares_what_may_be_current),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
