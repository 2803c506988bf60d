/* A store that goes back in time under running nodes. */
#include <stdio.h>

#include "backend/journal/accept.h"
#include "backend/journal/order_search.h"
#include "tests/support/scratch.h"
#include "tests/support/site.h"
#include "tests/support/site_login.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define V1 "/v1/states/app/-"
#define VERSIONS "states/app/versions"
#define EVENTS "states/app/events"
#define ACCEPT "/v1/store/accept"

#define assert_rewound(site, call) assert_refused(site, call, 503, "rewound")

/* Moves the entries from `first` on out of the store, or back into it. */
static void move_tail(struct site *site, const char *journal, int64_t first, bool back)
{
    for (int64_t number = first;; number++) {
        SCOPED_FREE char *key = entry_key(journal, number);
        SCOPED_FREE char *path = site_path(site, key);
        SCOPED_FREE char *aside =
            mem_printf("%s/%s", site->folder, sha256_to_hex(sha256_of(span_of(key))).text);

        if (rename(back ? aside : path, back ? path : aside) != 0) {
            assert_true(number > first);
            return;
        }
    }
}

static void cut(struct site *site, const char *journal, int64_t first)
{
    move_tail(site, journal, first, false);
    site->time.now_ms += 2000;
}

static void lose_witnesses(struct site *site)
{
    scratch_free(site_path(site, "locks/witnesses"));
}

static void write_versions(struct site *site, int64_t first, int64_t last, const char *mark)
{
    for (int64_t serial = first; serial <= last; serial++) {
        assert_int_equal(site_post(site, APP, serial, "L", mark), 200);
    }
}

static void accept_store(struct site *site)
{
    assert_int_equal(site_call(site, "POST", ACCEPT, "{\"reason\":\"restored\"}"), 200);
    site->time.now_ms += 2000;
}

static void follow_rewinds(struct site *site)
{
    struct error err;

    assert_int_equal(journals_follow_rewinds(ledger_journals(site->node.ledger), &err), ST_OK);
}

static int five_versions(void **state)
{
    site_setup(state);

    struct site *site = *state;
    site->ledger_options.head_cache_bytes = 1 << 20;
    site->api_options.history_cache_bytes = 1 << 20;
    site_restart(site);
    write_versions(site, 1, 5, "old");
    return 0;
}

static void assert_all_refused(struct site *site)
{
    assert_rewound(site, site_call(site, "GET", APP, NULL));
    assert_rewound(site, site_call(site, "GET", APP "?version=1", NULL));
    assert_rewound(site, site_call(site, "GET", "/outputs/app", NULL));
    assert_rewound(site, site_call(site, "GET", V1 "/versions", NULL));
    assert_rewound(site, site_lock(site, "LOCK", APP, "A"));
    assert_rewound(site, site_call(site, "POST", V1 "/rollback", "{\"version\":1}"));
    assert_rewound(site, site_post(site, APP, 9, "L", "refused"));
    assert_string_not_equal(site_member(site, "refusal").text, "(none)");
}

static void warm_and_cold_nodes_refuse_a_cut_state(void **state)
{
    struct site *site = *state;

    cut(site, VERSIONS, 3);
    site_switch(site);
    assert_all_refused(site);
    site_switch(site);
    assert_all_refused(site);
    assert_contains(site_member(site, "message").text, "had version 5 of app, and now ends at 2");

    assert_int_equal(site_post(site, "/state/other", 1, "L", "x"), 200);
    assert_reads(site, "/v1/states", "states.#", "2");
    assert_contains(site_member(site, "states.0.message").text, "back in time");
    assert_reads(site, "/v1/locks", "locks.#", "0");
    assert_int_equal(site_call(site, "GET", "/metrics", NULL), 200);
    assert_contains(buf_text(&site->answer.body), "tfledger_rewound_journals 1\n");
    assert_reads(site, "/v1/verify?journal=system/rewinds", "head", "1");
}

static void node_that_never_saw_the_lost_versions_refuses_too(void **state)
{
    struct site *site = *state;

    site_switch(site);
    write_versions(site, 6, 7, "old");
    site_switch(site);
    cut(site, VERSIONS, 6);
    assert_rewound(site, site_post(site, APP, 6, "L", "fork"));
    assert_all_refused(site);
}

static void state_that_is_wholly_gone_is_not_absent(void **state)
{
    struct site *site = *state;

    cut(site, VERSIONS, 1);
    site_restart(site);
    assert_all_refused(site);
    assert_reads(site, "/v1/verify?journal=" VERSIONS, "findings.0.kind", "removed");
}

static void emptied_store_is_an_outage_on_a_warm_node(void **state)
{
    struct site *site = *state;

    cut(site, VERSIONS, 1);
    site_remove(site, "tfledger.json");
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 503);
    assert_int_equal(site_call(site, "GET", APP, NULL), 503);
    assert_int_equal(site_post(site, APP, 6, "L", "x"), 503);
    assert_int_equal(site_call(site, "POST", ACCEPT, "{}"), 503);
}

static void write_is_kept_when_versions_and_events_are_cut_under_its_lock(void **state)
{
    struct site *site = *state;

    site->ledger_options.head_cache_bytes = 0;
    site_restart(site);
    assert_int_equal(site_post(site, APP, 1, "L", "stale"), 409);
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    cut(site, VERSIONS, 3);
    cut(site, EVENTS, 1);
    assert_rewound(site, site_post(site, APP "?ID=A", 6, "L", "applied"));
    assert_member(site, "refusal", "1");
    assert_int_equal(site_lock(site, "UNLOCK", APP, "A"), 200);

    accept_store(site);
    assert_member(site, "losses.#", "2");
    assert_state(site, APP, 2, "L", "old");
    assert_state(site, V1 "/refusals/1/body", 6, "L", "applied");
}

static void rival_writes_and_the_store_is_cut(void *self)
{
    struct site *site = self;

    site_switch(site);
    write_versions(site, 6, 7, "rival");
    site_switch(site);
    cut(site, VERSIONS, 6);
}

static void write_that_lands_in_a_fresh_hole_is_not_acknowledged(void **state)
{
    struct site *site = *state;

    site->faults.interrupt_at = "create";
    site->faults.interrupt = rival_writes_and_the_store_is_cut;
    site->faults.self = site;
    assert_rewound(site, site_post(site, APP, 6, "L", "late"));
}

static void memory_tells_when_another_entry_has_the_number(void **state)
{
    struct site *site = *state;

    cut(site, VERSIONS, 3);
    lose_witnesses(site);
    site_switch(site);
    write_versions(site, 3, 5, "fork");
    site_switch(site);
    assert_rewound(site, site_post(site, APP, 6, "L", "x"));
    assert_contains(site_member(site, "message").text, "another in its place");
    site_switch(site);
    assert_all_refused(site);
}

static void memory_tells_when_the_other_history_has_grown_longer(void **state)
{
    struct site *site = *state;

    cut(site, VERSIONS, 3);
    lose_witnesses(site);
    site_switch(site);
    write_versions(site, 3, 8, "fork");
    site_switch(site);
    assert_all_refused(site);
}

static void recorded_rewind_outlasts_the_witness_and_the_node(void **state)
{
    struct site *site = *state;

    cut(site, VERSIONS, 3);
    assert_rewound(site, site_call(site, "GET", APP, NULL));
    lose_witnesses(site);
    site_restart(site);
    follow_rewinds(site);
    assert_all_refused(site);
}

static void putting_the_objects_back_ends_the_refusal(void **state)
{
    struct site *site = *state;

    cut(site, VERSIONS, 3);
    assert_rewound(site, site_call(site, "GET", APP, NULL));
    move_tail(site, VERSIONS, 3, true);
    follow_rewinds(site);
    assert_int_equal(journals_count_rewound(ledger_journals(site->node.ledger)), 0);
    site_switch(site);
    assert_state(site, APP, 5, "L", "old");
    write_versions(site, 6, 6, "new");
}

static void acceptance_is_recorded_and_a_held_version_can_be_adopted(void **state)
{
    struct site *site = *state;

    assert_reads(site, V1 "/versions", "versions.#", "5");
    assert_reads(site, "/v1/audit?kind=write", "entries.#", "5");
    cut(site, VERSIONS, 3);
    site_switch(site);
    assert_int_equal(site_call(site, "POST", ACCEPT, "{\"dry_run\":true}"), 200);
    assert_member(site, "losses.#", "1");
    assert_member(site, "losses.0.state", "app");
    assert_member(site, "losses.0.head", "2");
    assert_member(site, "losses.0.lost_head", "5");
    assert_rewound(site, site_call(site, "GET", APP, NULL));

    accept_store(site);
    assert_state(site, APP, 2, "L", "old");
    assert_reads(site, "/v1/audit?kind=rewind_accept", "entries.0.reason", "restored");
    write_versions(site, 13, 15, "new");

    /* The first node has been idle, and learns of it all only now. */
    site_switch(site);
    follow_rewinds(site);
    assert_state(site, APP, 15, "L", "new");
    assert_reads(site, V1 "/versions", "versions.2.serial", "13");
    assert_reads(site, "/v1/audit?kind=write", "entries.2.serial", "13");
    assert_reads(site, V1 "/refusals", "refusals.0.error", "rewound");
    assert_state(site, V1 "/refusals/1/body", 5, "L", "old");
    assert_int_equal(site_call(site, "POST", V1 "/adopt", "{\"refusal\":1}"), 200);
    assert_reads(site, "/v1/verify?journal=" VERSIONS, "findings.#", "0");
}

static void acceptance_does_not_cover_a_later_rewind(void **state)
{
    struct site *site = *state;

    accept_store(site);
    assert_member(site, "losses.#", "0");
    cut(site, VERSIONS, 5);
    site_restart(site);
    assert_rewound(site, site_call(site, "GET", APP, NULL));
    accept_store(site);
    cut(site, VERSIONS, 4);
    cut(site, "system/rewinds", 1);
    assert_rewound(site, site_call(site, "GET", APP, NULL));
    accept_store(site);
    site_restart(site);
    assert_state(site, APP, 3, "L", "old");
}

static void copy_in_another_place_has_witnesses_of_its_own(void **state)
{
    struct site *site = *state;

    cut(site, VERSIONS, 3);
    site->ledger_options.store_identity = "a staging copy";
    site_restart(site);
    assert_state(site, APP, 2, "L", "old");
    assert_int_equal(site_call(site, "POST", ACCEPT, "{\"dry_run\":true}"), 200);
    assert_member(site, "losses.#", "0");
}

static void reads_go_on_without_the_witness_which_then_catches_up(void **state)
{
    struct site *site = *state;

    lose_witnesses(site);
    site->faults.down[FAULTY_LOCKS] = true;
    assert_state(site, APP, 5, "L", "old");
    site->faults.down[FAULTY_LOCKS] = false;
    assert_state(site, APP, 5, "L", "old");
    cut(site, VERSIONS, 5);
    site_restart(site);
    assert_rewound(site, site_call(site, "GET", APP, NULL));
}

static unsigned read_with(struct site *site, const char *token)
{
    return site_call_as(site, token, "GET", APP, NULL);
}

static void cut_token_journal_brings_no_revoked_token_back(void **state)
{
    struct site *site = *state;
    struct site_text revoked = site_token_new(site, "ci", "read:*", NULL);

    assert_int_equal(site_call(site, "DELETE", "/v1/tokens/ci", NULL), 200);
    assert_int_equal(read_with(site, revoked.text), 401);
    cut(site, "system/tokens", 2);
    site_switch(site);
    assert_rewound(site, read_with(site, revoked.text));

    accept_store(site);
    assert_member(site, "losses.0.ends_credentials", "true");
    struct site_text fresh = site_token_new(site, "new", "read:*", NULL);
    for (int round = 0; round < 3; round++) {
        assert_int_equal(read_with(site, revoked.text), 500);
        assert_int_equal(read_with(site, fresh.text), 200);
        site_switch(site);
        if (round == 1) {
            lose_witnesses(site);
            site_restart(site);
        }
    }
}

static void revocation_that_only_an_idle_node_remembers_still_counts(void **state)
{
    struct site *site = *state;
    struct site_text revoked = site_token_new(site, "ci", "read:*", NULL);

    assert_int_equal(site_call(site, "DELETE", "/v1/tokens/ci", NULL), 200);
    cut(site, "system/tokens", 2);
    lose_witnesses(site);
    site_switch(site);
    accept_store(site);
    site_switch(site);
    follow_rewinds(site);
    site_switch(site);
    assert_int_equal(read_with(site, revoked.text), 500);
}

static unsigned whoami(struct site *site, struct site_text cookie)
{
    return site_browse(site, cookie.text, "GET", "/v1/whoami", NULL);
}

static void cut_session_journal_ends_every_session_and_lets_the_admin_in(void **state)
{
    struct site *site = *state;
    struct site_text ended = site_sign_in(site, SITE_TOKEN);

    assert_int_equal(site_browse(site, ended.text, "DELETE", "/v1/session", NULL), 200);
    assert_int_equal(whoami(site, ended), 401);
    cut(site, "system/sessions", 2);
    site_switch(site);
    assert_int_equal(whoami(site, ended), 401);

    struct site_text fresh = site_sign_in(site, SITE_TOKEN);
    site_switch(site);
    assert_int_equal(whoami(site, ended), 401);
    assert_int_equal(site_browse(site, fresh.text, "POST", ACCEPT, "{}"), 200);
    lose_witnesses(site);
    site_restart(site);
    assert_int_equal(whoami(site, ended), 401);
    assert_int_equal(whoami(site, fresh), 200);
}

static void sessions_that_were_ended_are_no_loss_to_a_node_that_starts_later(void **state)
{
    struct site *site = *state;

    site_sign_in(site, SITE_TOKEN);
    cut(site, "system/sessions", 1);
    site_sign_in(site, SITE_TOKEN);
    assert_reads(site, "/v1/audit?kind=rewind", "entries.0.of_journal", "system/sessions");
    site_restart(site);
    assert_int_equal(site_call(site, "POST", ACCEPT, "{\"dry_run\":true}"), 200);
    assert_member(site, "losses.#", "0");
}

static void cut_login_journal_brings_no_revoked_login_back(void **state)
{
    struct site *site = *state;
    struct site_text login = site_login(site, site_sign_in(site, SITE_TOKEN));

    assert_reads(site, "/v1/logins", "logins.#", "1");
    SCOPED_FREE char *path = mem_printf("/v1/logins/%s", site_member(site, "logins.0.name").text);
    assert_int_equal(site_call(site, "DELETE", path, NULL), 200);
    assert_int_equal(read_with(site, login.text), 401);
    cut(site, "system/logins", 3);
    site_switch(site);
    assert_rewound(site, read_with(site, login.text));
    accept_store(site);
    assert_int_equal(read_with(site, login.text), 401);
    site_switch(site);
    assert_int_equal(read_with(site, login.text), 401);
}

static void workspace_settings_follow_the_accepted_store(void **state)
{
    struct site *site = *state;
    const char *workspace = "/v1/states/acme/app/-/workspace";

    assert_int_equal(site_call(site, "POST", workspace, "{\"project\":\"web\"}"), 200);
    assert_int_equal(site_call(site, "POST", workspace, "{\"project\":\"lost\"}"), 200);
    assert_reads(site, workspace, "project", "lost");
    cut(site, "system/workspaces", 2);
    site_switch(site);
    assert_rewound(site, site_call(site, "GET", workspace, NULL));
    accept_store(site);
    assert_int_equal(site_call(site, "POST", workspace, "{\"binary\":\"tofu\"}"), 200);
    site_switch(site);
    assert_reads(site, workspace, "project", "web");
    assert_member(site, "binary", "tofu");
}

static void cycle_reads_the_witness_in_its_lock_calls(void **state)
{
    struct site *site = *state;
    unsigned store_calls = site->faults.store_calls;
    unsigned calls = site->faults.calls;

    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_state(site, APP, 5, "L", "old");
    assert_int_equal(site_post(site, APP "?ID=A", 6, "L", "x"), 200);
    assert_int_equal(site_lock(site, "UNLOCK", APP, "A"), 200);
    assert_int_equal(site->faults.store_calls - store_calls, 6);
    assert_int_equal(site->faults.calls - calls, 6 + 7);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, five_versions, site_teardown)

/* A warm read probes the head and the number after it, and then fetches the body. */
static void cut_before_the_body(void *self)
{
    struct site *site = self;

    if (site->faults.store_calls < 2) {
        site->faults.interrupt_at = "get";
    } else {
        move_tail(site, VERSIONS, 2, false);
    }
}

static void a_cut_in_the_middle_of_a_read_is_not_taken_for_damage(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 2, "kept");
    site->faults =
        (struct faults){.interrupt_at = "get", .interrupt = cut_before_the_body, .self = site};
    assert_rewound(site, site_call(site, "GET", APP, NULL));
}

static void node_that_is_behind_skips_to_the_witness(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 1, "first");
    site_switch(site);
    write_versions(site, 2, 30, "later");
    site_switch(site);
    site->faults.store_calls = 0;
    assert_state(site, APP, 30, "L", "later");
    assert_in_range(site->faults.store_calls, 1, 7);
}

static void cold_node_starts_its_listing_at_a_witness_of_any_age(void **state)
{
    struct site *site = *state;
    unsigned requests[2];

    write_versions(site, 1, STORE_PAGE_MAX + 1, "mark");
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        site_restart(site);
        site->faults.store_calls = 0;
        assert_state(site, APP, STORE_PAGE_MAX + 1, "L", "mark");
        requests[i] = site->faults.store_calls;
        site->time.now_ms += 60000;
    }
    assert_int_equal(requests[1], requests[0]);
}

static void refusals_during_a_rewind_do_not_hide_a_purge_that_is_put_back(void **state)
{
    struct site *site = *state;
    SCOPED(orders) orders = {0};
    struct error err;

    assert_int_equal(site_post(site, APP, 1, "L", "before"), 409);
    assert_int_equal(site_call(site, "POST", V1 "/purge", "{\"version\":2,\"reason\":\"r\"}"), 200);
    cut(site, EVENTS, 2);
    assert_int_equal(site_post(site, APP, 1, "L", "in its place"), 409);
    assert_int_equal(site_post(site, APP, 1, "L", "above it"), 409);
    assert_member(site, "refusal", "3");
    move_tail(site, EVENTS, 2, true);
    site_restart(site);
    struct journals *journals = journals_even_if_rewound(ledger_journals(site->node.ledger));
    assert_int_equal(orders_read(journals, EVENTS, NULL, &orders, &err), ST_OK);
    assert_int_equal(orders_newest(&orders)->number, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(node_that_is_behind_skips_to_the_witness),
        site_test(cold_node_starts_its_listing_at_a_witness_of_any_age),
        site_test(a_cut_in_the_middle_of_a_read_is_not_taken_for_damage),
        TEST(warm_and_cold_nodes_refuse_a_cut_state),
        TEST(node_that_never_saw_the_lost_versions_refuses_too),
        TEST(state_that_is_wholly_gone_is_not_absent),
        TEST(emptied_store_is_an_outage_on_a_warm_node),
        TEST(write_is_kept_when_versions_and_events_are_cut_under_its_lock),
        TEST(write_that_lands_in_a_fresh_hole_is_not_acknowledged),
        TEST(memory_tells_when_another_entry_has_the_number),
        TEST(memory_tells_when_the_other_history_has_grown_longer),
        TEST(recorded_rewind_outlasts_the_witness_and_the_node),
        TEST(putting_the_objects_back_ends_the_refusal),
        TEST(acceptance_is_recorded_and_a_held_version_can_be_adopted),
        TEST(acceptance_does_not_cover_a_later_rewind),
        TEST(copy_in_another_place_has_witnesses_of_its_own),
        TEST(reads_go_on_without_the_witness_which_then_catches_up),
        TEST(cut_token_journal_brings_no_revoked_token_back),
        TEST(revocation_that_only_an_idle_node_remembers_still_counts),
        TEST(cut_session_journal_ends_every_session_and_lets_the_admin_in),
        TEST(sessions_that_were_ended_are_no_loss_to_a_node_that_starts_later),
        TEST(cut_login_journal_brings_no_revoked_login_back),
        TEST(workspace_settings_follow_the_accepted_store),
        TEST(cycle_reads_the_witness_in_its_lock_calls),
        TEST(refusals_during_a_rewind_do_not_hide_a_purge_that_is_put_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
