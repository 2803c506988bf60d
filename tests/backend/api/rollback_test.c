/* The routes that roll back many states. */
#include "base/text.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define ROLLBACK "/v1/matching/prod/*/-/rollback"
/* The fake clock starts half an hour before it. */
#define AT "2026-01-01T00:30:00Z"
#define PREVIEW ROLLBACK "?at=" AT
#define BAD_JOB "job=https%3A//ci.example.com/jobs/7"

static void act_as(struct site *site, const char *user_name)
{
    SCOPED_FREE char *pair = mem_printf("%s:%s", user_name, SITE_TOKEN);
    SCOPED(buf) encoded = {0};

    text_add_base64(&encoded, span_of(pair));
    site->token = NULL;
    strings_release(&site->headers);
    strings_printf(&site->headers, "Authorization: Basic %s", buf_text(&encoded));
}

static void write_as(struct site *site, const char *user_name, const char *name, int64_t serial,
                     const char *mark)
{
    SCOPED_FREE char *target = mem_printf("/state/prod/%s", name);

    act_as(site, user_name);
    assert_int_equal(site_post(site, target, serial, "a", mark), 200);
    act_as(site, "admin");
}

static void pass_the_time(struct site *site)
{
    site->time.now_ms += 3600 * 1000;
}

static void damage_two_states(struct site *site)
{
    write_as(site, "ann", "a", 1, "good");
    write_as(site, "ann", "b", 1, "good");
    pass_the_time(site);
    write_as(site, BAD_JOB, "a", 2, "bad");
    write_as(site, BAD_JOB, "b", 2, "bad");
}

/* `members` are those besides `at`. */
static unsigned perform(struct site *site, const char *members)
{
    SCOPED_FREE char *body = mem_printf("{\"at\":\"" AT "\",%s}", members);

    return site_call(site, "POST", ROLLBACK, body);
}

#define BOTH "\"job\":\"7\",\"expect\":{\"prod/a\":2,\"prod/b\":2}"

static void assert_outcomes(const struct site *site, const char *expected)
{
    const json_t *rows = json_object_get(site->json, "states");
    SCOPED(buf) found = {0};

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);

        buf_printf(&found, "%s%s", i > 0 ? " " : "", doc_text(row, "outcome", ""));
    }
    assert_string_equal(buf_text(&found), expected);
}

static void assert_previews(struct site *site, const char *target, const char *expected)
{
    assert_int_equal(site_call(site, "GET", target, NULL), 200);
    assert_outcomes(site, expected);
}

static void each_history_gets_its_outcome(void **state)
{
    struct site *site = *state;
    const char *const names[] = {"a-back",  "b-deleted", "c-earlier",
                                 "d-later", "e-other",   "g-same"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        write_as(site, "ann", names[i], 1, "good");
    }
    pass_the_time(site);
    write_as(site, BAD_JOB, "a-back", 2, "bad");
    write_as(site, BAD_JOB, "a-back", 3, "good");
    write_as(site, "ann", "c-earlier", 2, "hers");
    write_as(site, BAD_JOB, "c-earlier", 3, "bad");
    write_as(site, BAD_JOB, "d-later", 2, "bad");
    write_as(site, "ann", "d-later", 3, "hers");
    write_as(site, "ann", "e-other", 2, "hers");
    write_as(site, BAD_JOB, "f-new", 1, "bad");
    act_as(site, BAD_JOB);
    assert_int_equal(site_call(site, "DELETE", "/state/prod/b-deleted", NULL), 200);
    act_as(site, "admin");

    assert_previews(site, PREVIEW,
                    "unchanged roll_back roll_back roll_back roll_back made_later unchanged");
    assert_member(site, "states.2.to.version", "1");
    assert_member(site, "states.2.diff.counts.output.changed", "1");
    assert_previews(site, PREVIEW "&job=7",
                    "unchanged roll_back roll_back other_work unchanged made_later unchanged");
    assert_member(site, "states.2.to.version", "2");

    assert_int_equal(perform(site, "\"job\":\"7\",\"reason\":\"why\",\"expect\":{\"prod/a-back\":3,"
                                   "\"prod/b-deleted\":2,\"prod/c-earlier\":3,\"prod/d-later\":3}"),
                     200);
    assert_outcomes(site, "unchanged rolled_back rolled_back other_work");
    assert_state(site, "/state/prod/a-back", 3, "a", "good");
    assert_state(site, "/state/prod/b-deleted", 2, "a", "good");
    assert_state(site, "/state/prod/c-earlier", 4, "a", "hers");
    assert_state(site, "/state/prod/d-later", 3, "a", "hers");
    assert_reads(site, "/v1/states/prod/c-earlier/-/versions", "versions.0.reason", "why");
    assert_reads(site, "/v1/locks", "locks.#", "0");
}

static void a_moved_state_fails_and_a_second_run_finishes(void **state)
{
    struct site *site = *state;

    damage_two_states(site);
    write_as(site, BAD_JOB, "b", 3, "worse");
    assert_int_equal(perform(site, BOTH), 200);
    assert_outcomes(site, "rolled_back failed");
    assert_member(site, "states.1.error", "head_moved");
    assert_member(site, "owns_freeze", "true");

    site_switch(site);
    assert_int_equal(site_lock(site, "LOCK", "/state/prod/a", "L"), 423);
    assert_non_null(strstr(site_member(site, "Info").text, "tfledger rollback 'prod/*' --at 2026"));
    assert_previews(site, PREVIEW "&job=7", "unchanged roll_back");
    assert_previews(site, PREVIEW "&actor=admin", "unchanged roll_back");
    assert_int_equal(perform(site, "\"job\":\"7\",\"expect\":{\"prod/a\":3,\"prod/b\":3}"), 200);
    assert_outcomes(site, "unchanged rolled_back");
    assert_member(site, "freeze", "(none)");

    /* After an undo, the job's work is there to be taken back again. */
    assert_int_equal(site_call(site, "POST", "/v1/states/prod/a/-/undo", NULL), 200);
    write_as(site, "ann", "b", 5, "hers");
    assert_previews(site, PREVIEW "&job=7", "roll_back unchanged");
}

static void an_apply_under_way_keeps_the_freeze(void **state)
{
    struct site *site = *state;
    const char *only_c = "\"job\":\"7\",\"expect\":{\"prod/c\":1,\"prod/d\":1}";

    write_as(site, "ann", "c", 1, "good");
    write_as(site, "ann", "d", 1, "good");
    pass_the_time(site);
    assert_int_equal(site_lock(site, "LOCK", "/state/prod/d", "hers"), 200);
    act_as(site, BAD_JOB);
    assert_int_equal(site_lock(site, "LOCK", "/state/prod/c", "L"), 200);
    act_as(site, "admin");
    assert_reads(site, PREVIEW "&job=7", "states.0.holder.id", "L");
    assert_int_equal(perform(site, only_c), 200);
    assert_outcomes(site, "failed unchanged");
    assert_member(site, "owns_freeze", "true");

    write_as(site, BAD_JOB, "c?ID=L", 2, "bad");
    assert_int_equal(perform(site, "\"job\":\"7\",\"expect\":{\"prod/c\":2}"), 200);
    assert_member(site, "states.0.error", "locked");
    assert_int_equal(site_lock(site, "UNLOCK", "/state/prod/c", "L"), 200);
    assert_int_equal(perform(site, "\"job\":\"7\",\"expect\":{\"prod/c\":2}"), 200);
    assert_outcomes(site, "rolled_back");
    assert_member(site, "freeze", "(none)");
}

static void a_freeze_that_was_set_by_hand_stays(void **state)
{
    struct site *site = *state;

    damage_two_states(site);
    assert_int_equal(site_call(site, "POST", "/v1/matching/prod/*/-/hold", "{\"reason\":\"mine\"}"),
                     200);
    assert_int_equal(perform(site, BOTH), 200);
    assert_outcomes(site, "rolled_back rolled_back");
    assert_member(site, "owns_freeze", "false");
    assert_reads(site, "/v1/locks", "locks.0.info", "mine");
}

static void a_time_within_an_operation_goes_to_before_it(void **state)
{
    struct site *site = *state;

    write_as(site, "ann", "a", 1, "good");
    act_as(site, BAD_JOB);
    assert_int_equal(site_lock(site, "LOCK", "/state/prod/a", "L"), 200);
    write_as(site, BAD_JOB, "a?ID=L", 2, "half");
    pass_the_time(site);
    write_as(site, BAD_JOB, "a?ID=L", 3, "whole");
    assert_int_equal(site_lock(site, "UNLOCK", "/state/prod/a", "L"), 200);
    write_as(site, "job=https%3A//ci.example.com/jobs/8", "a", 4, "next");

    assert_reads(site, PREVIEW, "states.0.to.version", "1");
    assert_member(site, "states.0.warnings.#", "1");
    assert_reads(site, PREVIEW "&job=8", "states.0.to.version", "3");
}

static void damage_is_replaced_or_named(void **state)
{
    struct site *site = *state;

    write_as(site, "ann", "c", 1, "good");
    damage_two_states(site);
    write_as(site, BAD_JOB, "c", 2, "bad");
    site_flip_bit(site, "states/prod%2Fa/versions/0000000002.zst", -6);
    site_flip_bit(site, "states/prod%2Fb/versions/0000000002.zst", 20);
    site_flip_bit(site, "states/prod%2Fc/versions/0000000001.zst", -6);
    site_restart(site);

    assert_previews(site, PREVIEW "&job=7", "roll_back other_work failed");
    assert_previews(site, PREVIEW, "roll_back roll_back failed");
    assert_int_equal(perform(site, "\"expect\":{\"prod/a\":2,\"prod/b\":2}"), 200);
    assert_state(site, "/state/prod/a", 3, "a", "good");
    assert_state(site, "/state/prod/b", 1002, "a", "good");
    assert_previews(site, PREVIEW "&job=7", "unchanged unchanged failed");
}

static void a_renamed_state_goes_back_under_its_new_name(void **state)
{
    struct site *site = *state;

    damage_two_states(site);
    assert_int_equal(site_call(site, "POST", "/v1/states/prod/a/-/rename", "{\"to\":\"prod/c\"}"),
                     200);
    assert_previews(site, PREVIEW "&job=7", "renamed roll_back roll_back");
    assert_int_equal(perform(site, "\"job\":\"7\",\"expect\":{\"prod/c\":3}"), 200);
    assert_state(site, "/state/prod/c", 3, "a", "good");
}

static void neither_half_of_a_move_is_taken_back(void **state)
{
    struct site *site = *state;

    write_as(site, "ann", "b", 1, "good");
    assert_int_equal(site_call(site, "POST", "/state/prod/a",
                               "{\"version\":4,\"serial\":1,\"lineage\":\"x\",\"resources\":[{"
                               "\"mode\":\"managed\",\"type\":\"t\",\"name\":\"db\",\"provider\":"
                               "\"provider[\\\"example.com/x/t\\\"]\",\"instances\":[{"
                               "\"attributes\":{\"id\":\"1\"}}]}]}"),
                     200);
    pass_the_time(site);
    assert_int_equal(site_call(site, "POST", "/v1/states/prod/a/-/move",
                               "{\"address\":\"t.db\",\"to\":\"prod/b\"}"),
                     200);
    assert_previews(site, PREVIEW, "moved moved");
    assert_previews(site, PREVIEW "&job=7", "unchanged unchanged");
}

static void an_encrypted_state_is_rolled_back_once(void **state)
{
    struct site *site = *state;

    for (int serial = 1; serial <= 2; serial++) {
        SCOPED_FREE char *body =
            mem_printf("{\"serial\":%d,\"lineage\":\"a\",\"encrypted_data\":\"x%d\","
                       "\"encryption_version\":\"v0\"}",
                       serial, serial);

        assert_int_equal(site_call(site, "POST", "/state/prod/a", body), 200);
        pass_the_time(site);
    }
    assert_int_equal(perform(site, "\"expect\":{\"prod/a\":2}"), 200);
    assert_outcomes(site, "rolled_back");
    assert_previews(site, PREVIEW, "unchanged");
}

static void take_six_seconds(void *site)
{
    ((struct site *)site)->time.now_ms += 6000;
}

static void requests_are_bounded_in_states_and_in_time(void **state)
{
    struct site *site = *state;
    SCOPED(buf) expect = {0};

    for (int serial = 1; serial <= 2; serial++) {
        for (int i = 100; i <= 200; i++) {
            SCOPED_FREE char *name = mem_printf("%d", i);

            write_as(site, "ann", name, serial, serial == 1 ? "good" : "bad");
        }
        pass_the_time(site);
    }
    assert_reads(site, PREVIEW, "next", "prod/199");
    assert_previews(site, PREVIEW "&after=prod/199", "roll_back");
    assert_member(site, "next", "null");

    assert_int_equal(perform(site, "\"more\":true,\"expect\":{\"prod/200\":2}"), 200);
    assert_member(site, "owns_freeze", "true");
    for (int i = 100; i < 200; i++) {
        buf_printf(&expect, "%s\"prod/%d\":2", i == 100 ? "\"expect\":{" : ",", i);
    }
    buf_add_char(&expect, '}');
    site->faults.interrupt_at = "set_base";
    site->faults.interrupt = take_six_seconds;
    site->faults.self = site;
    assert_int_equal(perform(site, buf_text(&expect)), 200);
    assert_in_range(json_array_size(json_object_get(site->json, "states")), 1, 99);
    assert_member(site, "owns_freeze", "true");
}

static void bad_requests_change_nothing(void **state)
{
    struct site *site = *state;
    const char *const bodies[] = {
        "\"job\":\"7\"",
        "\"expect\":{\"dev/a\":2}",
        "\"expect\":{\"prod/a\":\"2\"}",
        "\"actor\":\"\",\"expect\":{\"prod/a\":2}",
        "\"dry_run\":true,\"expect\":{\"prod/a\":2}",
    };

    damage_two_states(site);
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        assert_refused(site, perform(site, bodies[i]), 400, "bad_request");
    }
    assert_int_equal(site_call(site, "GET", ROLLBACK, NULL), 400);
    assert_int_equal(site_call(site, "GET", PREVIEW "&job=", NULL), 400);
    assert_refused(site, site_call(site, "GET", "/v1/matching/prd/*/-/rollback?at=1h", NULL), 404,
                   "no_state");
    assert_reads(site, "/v1/locks", "locks.#", "0");
    assert_previews(site, PREVIEW, "roll_back roll_back");
}

/* Gives whether the fault was reached. */
static bool fail_and_run_again(struct site *site, unsigned nth, bool after_effect)
{
    damage_two_states(site);
    site->faults.calls = 0;
    site->faults.nth = nth;
    site->faults.after_effect = after_effect;
    site->faults.for_good = true;
    perform(site, BOTH);

    bool fired = site->faults.fired;
    site->faults = (struct faults){0};
    pass_the_time(site);
    site_restart(site);
    assert_int_equal(perform(site, BOTH), 200);
    assert_state(site, "/state/prod/a", 3, "a", "good");
    assert_state(site, "/state/prod/b", 3, "a", "good");
    assert_reads(site, "/v1/locks", "locks.#", "0");
    return fired;
}

static void a_second_run_finishes_after_a_failure_at_any_step(void **state)
{
    unsigned step = 2;

    (void)state;
    for (bool fired = true; fired; step++) {
        void *site = NULL;

        assert_int_equal(site_setup(&site), 0);
        fired = fail_and_run_again(site, step / 2, step % 2 == 1);
        assert_int_equal(site_teardown(&site), 0);
    }
    assert_true(step > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(each_history_gets_its_outcome),
        site_test(a_moved_state_fails_and_a_second_run_finishes),
        site_test(an_apply_under_way_keeps_the_freeze),
        site_test(a_freeze_that_was_set_by_hand_stays),
        site_test(a_time_within_an_operation_goes_to_before_it),
        site_test(damage_is_replaced_or_named),
        site_test(a_renamed_state_goes_back_under_its_new_name),
        site_test(neither_half_of_a_move_is_taken_back),
        site_test(an_encrypted_state_is_rolled_back_once),
        site_test(requests_are_bounded_in_states_and_in_time),
        site_test(bad_requests_change_nothing),
        cmocka_unit_test(a_second_run_finishes_after_a_failure_at_any_step),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
