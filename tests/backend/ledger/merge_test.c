/* Which version a merge takes for its base, and what merge and revert refuse. */
#include "tests/support/states.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define S "/v1/states/app/-"
#define A RESOURCE("a", WITH_ID("1"))
#define A8 RESOURCE("a", WITH_ID("8"))
#define A9 RESOURCE("a", WITH_ID("9"))
#define B RESOURCE("b", WITH_ID("2"))
#define C RESOURCE("c", WITH_ID("3"))
#define D RESOURCE("d", WITH_ID("4"))
#define OTHER_LINEAGE(resources)                                                                   \
    "{'version':4,'serial':1,'lineage':'b','resources':[" resources "]}"

#define save(site, query, text, status)                                                            \
    assert_int_equal(states_call(site, "POST", APP query, text), status)
#define call(site, route, body) states_call(site, "POST", S route, body)

static void assert_content(struct site *site, const char *text)
{
    SCOPED_FREE char *expected = states_json(text);

    assert_int_equal(site_call(site, "GET", APP, NULL), 200);
    assert_string_equal(buf_text(&site->answer.body), expected);
}

static void a_client_without_a_lock_is_traced_to_its_first_refusal(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(4, A), 200);
    save(site, "", STATE_OF(5, A "," B), 200);
    save(site, "", STATE_OF(5, A "," C), 409);
    save(site, "", STATE_OF(6, A "," C "," D), 410);
    assert_int_equal(call(site, "/merge", "{'refusal':1,'dry_run':true}"), 200);
    assert_contains(site_member(site, "warnings.0").text, "refusal 2 looks like a later write");
    assert_refused(site, call(site, "/merge", "{'refusal':2,'expect':1}"), 409, "head_moved");
    assert_int_equal(call(site, "/merge", "{'refusal':2,'expect':2}"), 200);
    assert_member(site, "kind", "merge");
    assert_member(site, "from_refusal", "2");
    assert_content(site, STATE_OF(6, A "," B "," C "," D));
    assert_refused(site, call(site, "/merge", "{'refusal':2}"), 409, "not_restorable");
    assert_int_equal(call(site, "/undo", "{}"), 200);
    assert_content(site, STATE_OF(7, A "," B));
}

static void the_version_in_the_address_is_the_base(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(4, A), 200);
    save(site, "", STATE_OF(5, A "," B), 200);
    save(site, "?version=1", STATE_OF(9, A "," C), 410);
    assert_int_equal(call(site, "/merge", "{'refusal':1}"), 200);
    assert_content(site, STATE_OF(6, A "," B "," C));
}

static void a_lock_that_was_lost_unrecorded_is_traced_to_its_own_save(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_lock(site, "LOCK", APP, "L"), 200);
    save(site, "?ID=L", STATE_OF(4, A), 200);
    assert_int_equal(site_lock(site, "UNLOCK", APP, "L"), 200);
    save(site, "", STATE_OF(5, A "," B), 200);
    save(site, "?ID=L", STATE_OF(7, A "," C), 410);
    assert_int_equal(call(site, "/merge", "{'refusal':1}"), 200);
    assert_content(site, STATE_OF(6, A "," B "," C));
}

static void a_pushed_file_removes_nothing_unasked(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(4, A), 200);
    save(site, "", STATE_OF(5, A "," B), 200);
    save(site, "", STATE_OF(6, A "," B "," D), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "L"), 200);
    save(site, "?ID=L", STATE_OF(6, A "," C), 409);
    assert_int_equal(site_lock(site, "UNLOCK", APP, "L"), 200);
    assert_refused(site, call(site, "/merge", "{'refusal':1}"), 409, "conflict");
    assert_int_equal(call(site, "/merge", "{'refusal':1,'base':1,'dry_run':true}"), 200);
    assert_member(site, "conflicts.#", "0");
    assert_member(site, "changes.#", "1");
    assert_refused(site, call(site, "/merge", "{'refusal':1,'base':9}"), 404, "no_version");
    assert_int_equal(call(site, "/merge", "{'refusal':1,'ours':['t.b']}"), 200);
    assert_content(site, STATE_OF(7, A "," B "," D "," C));
}

static void a_decision_names_the_object_that_it_leaves_untracked(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(4, A), 200);
    save(site, "", STATE_OF(5, A8), 200);
    save(site, "", STATE_OF(5, A9), 409);
    assert_int_equal(call(site, "/merge", "{'refusal':1,'dry_run':true}"), 200);
    assert_member(site, "base.version", "1");
    assert_member(site, "conflicts.0.ours.id", "8");
    assert_member(site, "conflicts.0.theirs.id", "9");
    assert_member(site, "conflicts.0.decision", "(none)");
    assert_int_equal(call(site, "/merge", "{'refusal':1,'dry_run':true,'ours':['t.a']}"), 200);
    assert_contains(site_member(site, "warnings.0").text, "refusal 1 has at t.a with the id 9 ");
    assert_member(site, "warnings.#", "1");
    assert_int_equal(call(site, "/merge", "{'refusal':1,'dry_run':true,'theirs':['t.a']}"), 200);
    assert_contains(site_member(site, "warnings.0").text, "version 2 has at t.a with the id 8 ");
    assert_member(site, "untracked.0.address", "t.a");
    assert_refused(site, call(site, "/merge", "{'refusal':1,'ours':'t.a'}"), 400, "bad_request");
    assert_refused(site, call(site, "/merge", "{'refusal':1,'ours':['t']}"), 400, "bad_request");
}

#define SECRET(id, key)                                                                            \
    RESOURCE("a", KEYED("'" key "'", id "-" key))                                                  \
    "," RESOURCE("s", "{'attributes':{'p':'" key                                                   \
                      "'},'sensitive_attributes':[[{'type':'get_attr','value':'p'}]]}")

static void a_conflict_shows_no_secret_and_is_decided_as_shown(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(4, ""), 200);
    save(site, "", STATE_OF(5, SECRET("1", "correct-horse")), 200);
    save(site, "", STATE_OF(5, SECRET("2", "correct-horse")), 409);
    assert_refused(site, call(site, "/merge", "{'refusal':1}"), 409, "conflict");
    assert_null(strstr(buf_text(&site->answer.body), "correct-horse"));
    assert_int_equal(call(site, "/merge",
                          "{'refusal':1,'dry_run':true,'ours':['t.a[\\'(sensitive key 1)\\']']}"),
                     200);
    assert_member(site, "conflicts.0.decision", "ours");
    assert_null(strstr(buf_text(&site->answer.body), "correct-horse"));
}

static void another_lineage_needs_force_unless_the_client_began_with_no_state(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_lock(site, "LOCK", APP, "L"), 200);
    assert_int_equal(call(site, "/unlock", "{'id':'L'}"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "M"), 200);
    save(site, "?ID=M", STATE_OF(1, A), 200);
    assert_int_equal(site_lock(site, "UNLOCK", APP, "M"), 200);
    save(site, "?ID=L", OTHER_LINEAGE(B), 410);
    assert_int_equal(call(site, "/merge", "{'refusal':2}"), 200);
    save(site, "", OTHER_LINEAGE(C), 412);
    assert_refused(site, call(site, "/merge", "{'refusal':3}"), 412, "lineage_mismatch");
    assert_int_equal(call(site, "/merge", "{'refusal':3,'force':true}"), 200);
    assert_content(site, STATE_OF(3, A "," B "," C));
}

static void a_first_write_is_merged_into_no_state(void **state)
{
    struct site *site = *state;

    save(site, "?ID=L", STATE_OF(1, A), 410);
    assert_int_equal(call(site, "/merge", "{'refusal':1,'dry_run':true}"), 200);
    assert_int_equal(call(site, "/merge", "{'refusal':1,'expect':0}"), 200);
    assert_member(site, "lineage", "a");
    assert_member(site, "resources", "1");
}

static void without_its_base_every_difference_is_a_conflict(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(4, A "," D), 200);
    save(site, "", STATE_OF(5, A "," B), 200);
    save(site, "", STATE_OF(5, A "," D "," C), 409);
    save(site, "", STATE_OF(1, A), 409);
    assert_int_equal(call(site, "/merge", "{'refusal':2,'dry_run':true}"), 200);
    assert_member(site, "conflicts.0.cause", "no_base");
    assert_int_equal(call(site, "/purge", "{'version':1,'reason':'r'}"), 200);
    assert_int_equal(call(site, "/merge", "{'refusal':1,'dry_run':true}"), 200);
    assert_member(site, "conflicts.#", "3");
    assert_int_equal(call(site, "/merge", "{'refusal':1,'ours':['t.b','t.d'],'theirs':['t.c']}"),
                     200);
    assert_content(site, STATE_OF(6, A "," B "," C));
    assert_refused(site, call(site, "/revert", "{'version':2}"), 410, "purged");
}

static void encrypted_and_deleted_states_are_refused(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(4, A), 200);
    save(site, "", STATE_OF(5, A "," B), 200);
    save(site, "", STATE_OF(5, A "," C), 409);
    save(site, "", "{'serial':5,'lineage':'a','encrypted_data':'x'}", 409);
    assert_refused(site, call(site, "/merge", "{'refusal':2}"), 422, "opaque");
    assert_contains(site_member(site, "message").text, "tfledger adopt");
    assert_int_equal(site_call(site, "DELETE", APP, NULL), 200);
    assert_refused(site, call(site, "/merge", "{'refusal':1}"), 404, "no_state");
    assert_refused(site, call(site, "/revert", "{'version':2}"), 404, "no_state");
    assert_refused(site, call(site, "/revert", "{'version':9}"), 404, "no_version");
    assert_int_equal(call(site, "/revert", "{'version':3}"), 200);
    assert_member(site, "kind", "revert");
    assert_member(site, "reverts", "3");
    assert_member(site, "lineage", "a");
    assert_member(site, "resources", "2");
}

static void a_revert_does_not_track_an_imported_object_twice(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(1, A "," C), 200);
    save(site, "", STATE_OF(2, ""), 200);
    save(site, "", STATE_OF(3, RESOURCE("b", WITH_ID("1"))), 200);
    assert_int_equal(call(site, "/revert", "{'version':2,'dry_run':true}"), 200);
    assert_member(site, "conflicts.0.message", "the other side has the same object at t.b");
    assert_int_equal(
        call(site, "/revert", "{'version':2,'dry_run':true,'ours':['t.b'],'theirs':['t.a']}"), 200);
    assert_contains(site_member(site, "warnings.0").text, "both would manage one object");
    assert_int_equal(call(site, "/revert", "{'version':2,'ours':['t.b']}"), 200);
    assert_content(site, STATE_OF(4, RESOURCE("b", WITH_ID("1")) "," C));
}

/* The first apply that loses has taken over the winner's lineage and serial, but none of its
 * resources. Its first write is the winner's state. */
static void lose_race_of_first_applies(struct site *site)
{
    assert_int_equal(site_lock(site, "LOCK", APP, "W"), 200);
    save(site, "?ID=W", STATE_OF(1, A), 200);
    save(site, "?ID=W", STATE_OF(2, A "," B), 200);
    assert_int_equal(site_lock(site, "UNLOCK", APP, "W"), 200);
    save(site, "", STATE_OF(2, A "," B), 410);
}

static void the_next_write_of_a_first_apply_that_lost_removes_nothing(void **state)
{
    struct site *site = *state;

    lose_race_of_first_applies(site);
    save(site, "", STATE_OF(3, C), 410);
    assert_int_equal(call(site, "/merge", "{'refusal':2}"), 200);
    assert_content(site, STATE_OF(3, A "," B "," C));
}

static void the_file_of_a_first_apply_that_lost_removes_nothing(void **state)
{
    struct site *site = *state;

    lose_race_of_first_applies(site);
    assert_int_equal(site_call(site, "GET", S "/why", NULL), 200);
    assert_contains(site_member(site, "advice.0.text").text, "Do not push");
    assert_member(site, "advice.1.command", "tfledger dismiss app 1");
    assert_member(site, "advice.#", "2");

    save(site, "?ID=by-hand", STATE_OF(2, C), 410);
    assert_int_equal(call(site, "/merge", "{'refusal':2}"), 200);
    assert_content(site, STATE_OF(3, A "," B "," C));
    assert_refused(site, call(site, "/merge", "{'refusal':1}"), 409, "not_restorable");
}

static void another_run_of_one_actor_goes_on_waiting(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(4, A), 200);
    save(site, "", STATE_OF(5, A), 200);
    save(site, "", STATE_OF(6, A "," B), 200);
    save(site, "", STATE_OF(5, A "," C), 409);
    save(site, "", STATE_OF(6, A "," D), 409);
    assert_int_equal(call(site, "/merge", "{'refusal':2}"), 200);
    assert_reads(site, S "/refusals/1", "waiting", "true");
}

static void the_earlier_write_of_a_run_without_a_lock_is_decided_too(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(4, A), 200);
    save(site, "", STATE_OF(5, A "," B), 200);
    save(site, "", STATE_OF(5, A "," C), 409);
    save(site, "", STATE_OF(6, A "," C "," D), 410);
    assert_int_equal(call(site, "/merge", "{'refusal':2}"), 200);
    assert_reads(site, S "/refusals/1", "decision.with_refusal", "2");
}

static void why_offers_a_merge_for_another_lineage(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(4, A), 200);
    save(site, "", OTHER_LINEAGE(B), 412);
    assert_reads(site, S "/why", "advice.3.command", "tfledger merge app 1");
}

static void a_revert_asks_before_it_brings_back_what_was_removed_at_a_new_address(void **state)
{
    struct site *site = *state;

    save(site, "", STATE_OF(1, A "," C), 200);
    save(site, "", STATE_OF(2, RESOURCE("b", WITH_ID("1"))), 200);
    save(site, "", STATE_OF(3, D), 200);
    assert_int_equal(call(site, "/revert", "{'version':2,'dry_run':true}"), 200);
    assert_member(site, "conflicts.#", "1");
    assert_member(site, "conflicts.0.message", "ours removed it, and theirs changed it");
    assert_int_equal(call(site, "/revert", "{'version':2,'ours':['t.a']}"), 200);
    assert_content(site, STATE_OF(4, D "," C));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_client_without_a_lock_is_traced_to_its_first_refusal),
        site_test(the_version_in_the_address_is_the_base),
        site_test(a_lock_that_was_lost_unrecorded_is_traced_to_its_own_save),
        site_test(a_pushed_file_removes_nothing_unasked),
        site_test(a_decision_names_the_object_that_it_leaves_untracked),
        site_test(a_conflict_shows_no_secret_and_is_decided_as_shown),
        site_test(another_lineage_needs_force_unless_the_client_began_with_no_state),
        site_test(a_first_write_is_merged_into_no_state),
        site_test(without_its_base_every_difference_is_a_conflict),
        site_test(encrypted_and_deleted_states_are_refused),
        site_test(a_revert_does_not_track_an_imported_object_twice),
        site_test(the_next_write_of_a_first_apply_that_lost_removes_nothing),
        site_test(the_file_of_a_first_apply_that_lost_removes_nothing),
        site_test(another_run_of_one_actor_goes_on_waiting),
        site_test(the_earlier_write_of_a_run_without_a_lock_is_decided_too),
        site_test(why_offers_a_merge_for_another_lineage),
        site_test(a_revert_asks_before_it_brings_back_what_was_removed_at_a_new_address),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
