/* The check for outside changes before an apply. Also runs under ThreadSanitizer. */
#include <fcntl.h>

#include "agent/nofollow.h"
#include "tests/support/job_fixture.h"
#include "tests/support/unit.h"

/* `plan` does what is given. The approved plan has read 1, and the check reads `now`. */
#define CHECKS(plan, now)                                                                          \
    "case \"$*\" in plan*) " plan ";; apply*) echo applied; cat *.zip .terraform/providers/p;;\n"  \
    "*) case \"$*\" in *check*) n=" now ";; *) n=1;; esac\n"                                       \
    "echo '{\"resource_changes\": [{\"address\": \"t.a\", \"mode\": \"managed\", \"change\": "     \
    "{\"actions\": [\"update\"], \"before\": {\"size\": '$n'}}}]}';; esac"

static void run_checked(struct job_fixture *fx, const char *script, const char *outcome,
                        const char *detail)
{
    bool applies = strcmp(outcome, "finished") == 0;

    doc_set_number(fx->order, "check_after_ms", 0);
    job_fixture_run(fx, script, outcome, detail);
    assert_int_equal(strstr(buf_text(&fx->log), "applied\n") != NULL, applies);
    assert_int_equal(doc_flag(fx->report, "applied_nothing"), !applies);
}

static void an_outside_change_stops_the_apply_and_is_shown_without_its_value(void **state)
{
    struct job_fixture *fx = *state;

    run_checked(fx, CHECKS("echo size = 4711; exit 2", "4711"), "errored",
                "workspace set acme/app --check-before-apply off");
    assert_contains(buf_text(&fx->log), "\n  t.a has changed in:\n      size\n");
    assert_contains(buf_text(&fx->log), "made with -refresh=false");
    assert_null(strstr(buf_text(&fx->log), "4711"));
    assert_null(strstr(doc_text(fx->report, "detail", ""), "t.a"));

    const json_t *rows = json_object_get(fx->failure, "outside_changes");
    assert_string_equal(doc_text(json_array_get(rows, 0), "address", ""), "t.a");
}

static void the_check_has_the_plans_options_and_leaves_the_apply_the_plans_files(void **state)
{
    struct job_fixture *fx = *state;
    struct error err;

    doc_set_flag(fx->order, "destroy", true);
    json_object_set_new(fx->order, "targets", json_pack("[s]", "t.a"));
    json_object_set_new(fx->order, "variables", json_pack("[{ss ss}]", "key", "v", "value", "1"));
    assert_int_equal(nofollow_write(AT_FDCWD, "plan/config/a.zip", SPAN("approved\n"), &err),
                     ST_OK);
    run_checked(fx,
                CHECKS("echo \"$*\" >&2; echo other | tee a.zip >b.zip; mkdir -p "
                       ".terraform/providers; echo installed >.terraform/providers/p",
                       "1"),
                "finished", "");
    assert_contains(buf_text(&fx->log), FILE_OF_V " -destroy -refresh=true -target=t.a\n");
    assert_contains(buf_text(&fx->log), "applied\napproved\ninstalled\n");
}

static void a_fresh_plan_is_applied_without_a_check(void **state)
{
    struct job_fixture *fx = *state;

    doc_set_number(fx->order, "check_after_ms", 3600000);
    job_fixture_run(fx, CHECKS("exit 1", "2") "; true", "finished", "");
    assert_contains(buf_text(&fx->log), "applied\n");
}

static void a_plan_that_gets_old_after_its_claim_is_checked(void **state)
{
    struct job_fixture *fx = *state;

    doc_set_number(fx->order, "check_after_ms", 300000);
    doc_set_number(fx->order, "waited_ms", 299500);
    fx->begin_delay_ms = 500;
    job_fixture_run(fx, CHECKS("exit 2", "2"), "errored", "changed outside");
    assert_true(doc_flag(fx->report, "applied_nothing"));
}

static void a_refresh_that_fails_stops_the_apply(void **state)
{
    struct job_fixture *fx = *state;

    run_checked(fx, CHECKS("echo Error: no access >&2; exit 1", "1"), "errored",
                "nothing was applied, because the refresh before the apply failed");
    assert_string_equal(doc_text(fx->failure, "error", ""), "Error: no access");
}

static void a_cancel_during_the_check_applies_nothing(void **state)
{
    struct job_fixture *fx = *state;

    fx->cue = "ready";
    fx->cue_status = 200;
    run_checked(fx, CHECKS("exec >&2; trap 'echo Error: interrupted; exit 0' INT; " WAITS, "1"),
                "canceled", "the run was canceled");
    assert_null(fx->failure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        job_test(an_outside_change_stops_the_apply_and_is_shown_without_its_value),
        job_test(the_check_has_the_plans_options_and_leaves_the_apply_the_plans_files),
        job_test(a_fresh_plan_is_applied_without_a_check),
        job_test(a_plan_that_gets_old_after_its_claim_is_checked),
        job_test(a_refresh_that_fails_stops_the_apply),
        job_test(a_cancel_during_the_check_applies_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
