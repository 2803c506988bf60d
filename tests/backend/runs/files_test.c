/* A run's logs, uploads and bundles: who can reach them, and how they are removed. */
#include "backend/api/exchange.h"
#include "backend/cloud/ids.h"
#include "backend/journal/order_search.h"
#include "backend/runs/runs.h"
#include "tests/support/site_run_steps.h"
#include "tests/support/unit.h"

static void send_log(struct site *site, const struct site_job *job, int offset, const char *text,
                     int next)
{
    SCOPED_FREE char *route = mem_printf("log?offset=%d", offset);

    assert_int_equal(site_job_call(site, job, "POST", route, text), 200);
    assert_int_equal(doc_number(site->json, "offset", -1), next);
}

static void logs_that_interleave_read_back_whole_from_any_offset(void **state)
{
    struct site *site = *state;
    SCOPED(buf) expected = {0};

    run_start(site, RUN_PLAN);
    run_start(site, RUN_PLAN);
    assert_string_equal(run_log(site, 1, PHASE_PLAN, 9).text, "\2...");

    struct site_job first = run_claim(site);
    struct site_job second = run_claim(site);
    send_log(site, &first, 0, "ab", 2);
    send_log(site, &first, 0, "ab\3c\2", 5);
    send_log(site, &first, 9, "gap", 5);
    assert_string_equal(run_log(site, 1, PHASE_PLAN, 9).text, "\2abc...");
    buf_add_text(&expected, "\2abc");
    for (int i = 0; i < 20; i++) {
        char piece[] = {(char)('d' + i), '-', '-', '\0'};

        send_log(site, &second, i, "x", i + 1);
        site_switch(site);
        send_log(site, &first, 5 + 3 * i, piece, 8 + 3 * i);
        buf_add_text(&expected, piece);
    }
    assert_int_equal(site_job_call(site, &first, "POST", "finish",
                                   "{\"outcome\":\"errored\",\"detail\":\"a\\u0003\"}"),
                     200);
    send_log(site, &second, 20, "y", 21);
    buf_add_text(&expected, "\nThe run has ended as errored: a\\x03\n\3");
    for (size_t limit = 1; limit < 200; limit = limit * 3 + 1) {
        assert_string_equal(run_log(site, 1, PHASE_PLAN, limit).text, expected.data);
    }
}

static void a_log_is_cut_at_its_cap_and_the_run_goes_on(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);
    SCOPED_FREE char *piece = mem_printf("%2048s", "x");

    for (int i = 0; i < 6; i++) {
        send_log(site, &apply, i * 2048, piece, (i + 1) * 2048);
    }
    assert_int_equal(run_entries(site, "run-logs"), 3);
    site_job_finish(site, &apply, true);
    assert_non_null(
        strstr(run_log(site, 1, PHASE_APPLY, 1000).text, "x\n[The log is cut here, at 4.0 KiB"));
}

static enum status check_secret(struct site *site, int64_t number, enum run_phase phase,
                                const char *secret)
{
    struct error err;

    return runs_check_log_secret(site_runs(site), &runs_name, number, phase, secret, &err);
}

static void a_logs_secret_opens_that_log_for_a_time(void **state)
{
    struct site *site = *state;
    struct run_secret secret;
    struct error err;

    run_plan(site, RUN_PLAN);
    run_start(site, RUN_PLAN);
    assert_int_equal(runs_log_secret(site_runs(site), &runs_name, 1, PHASE_PLAN, &secret, &err),
                     ST_OK);
    site_switch(site);
    assert_int_equal(check_secret(site, 1, PHASE_PLAN, secret.text), ST_OK);
    assert_int_equal(check_secret(site, 1, PHASE_APPLY, secret.text), ST_REFUSED);
    assert_int_equal(check_secret(site, 2, PHASE_PLAN, secret.text), ST_REFUSED);
    assert_int_equal(check_secret(site, 3, PHASE_PLAN, ""), ST_REFUSED);
    site->time.now_ms += 3600000;
    assert_int_equal(check_secret(site, 1, PHASE_PLAN, secret.text), ST_REFUSED);
}

static enum cause upload(struct site *site, const char *secret, const char *bytes)
{
    struct body_sink sink;
    struct error err;
    enum status status = runs_open_upload(site_runs(site), &runs_name, 1, secret, &sink, &err);

    if (status == ST_OK) {
        status = sink.add(sink.self, span_of(bytes), &err);
        status = status == ST_OK ? sink.finish(sink.self, &err) : status;
        sink.free(sink.self);
    }
    return status == ST_OK ? CAUSE_NONE : error_cause(status, &err);
}

static void an_upload_needs_its_secret_and_cannot_be_replaced(void **state)
{
    struct site *site = *state;
    SCOPED_FREE char *large = mem_printf("%4097s", "x");
    struct run_secret secret;
    struct error err;

    assert_int_equal(
        runs_add_configuration(site_runs(site), &runs_name, &(struct actor){.name = "ann"},
                               &(struct configuration){.speculative = true}, &secret, &err),
        ST_OK);
    site_switch(site);
    assert_int_equal(upload(site, "wrong", "a"), CAUSE_FORBIDDEN);
    assert_int_equal(upload(site, secret.text, large), CAUSE_TOO_LARGE);
    assert_int_equal(upload(site, secret.text, ""), CAUSE_MALFORMED);
    assert_int_equal(site_run_start(site, "ann", (struct run_request){.configuration = 1}), 409);
    assert_int_equal(upload(site, secret.text, "a"), CAUSE_NONE);
    assert_int_equal(upload(site, secret.text, "a"), CAUSE_NONE);
    assert_int_equal(upload(site, secret.text, "b"), CAUSE_RUN_CONFLICT);
    site->time.now_ms += 600000;
    assert_int_equal(upload(site, secret.text, "a"), CAUSE_FORBIDDEN);
    assert_int_equal(site_run_start(site, "ann", (struct run_request){.configuration = 1}), 200);
    assert_member(site, "kind", "plan");
}

static void a_plan_without_its_bundle_cannot_be_confirmed(void **state)
{
    struct site *site = *state;
    SCOPED_FREE char *large = mem_printf("%8193s", "x");

    run_start(site, RUN_APPLY);

    struct site_job plan = run_claim(site);
    assert_refused(site, site_job_call(site, &plan, "PUT", "files/bundle", large), 413,
                   "too_large");
    assert_int_equal(site_job_call(site, &plan, "POST", "finish", "{\"outcome\":\"fine\"}"), 400);
    assert_int_equal(site_job_call(site, &plan, "POST", "finish",
                                   "{\"outcome\":\"finished\",\"has_changes\":true}"),
                     200);
    assert_run(site, 1, "status", "errored");
}

struct overtaking {
    struct site *site;
    struct site_job job;
};

static void finish_on_other_node(void *self)
{
    struct overtaking *overtaking = self;

    site_switch(overtaking->site);
    site_job_finish(overtaking->site, &overtaking->job, true);
    site_switch(overtaking->site);
}

static void a_bundle_that_lands_after_its_plan_is_dropped_too(void **state)
{
    struct site *site = *state;

    for (enum run_kind kind = RUN_APPLY; kind <= RUN_PLAN; kind++) {
        run_start(site, kind);

        struct overtaking overtaking = {site, run_claim(site)};
        site->faults = (struct faults){
            .interrupt_at = "create", .interrupt = finish_on_other_node, .self = &overtaking};
        assert_int_equal(site_job_call(site, &overtaking.job, "PUT", "files/bundle", "late"), 410);
        assert_int_equal(site_run_decide(site, "ann", 1, RUN_DISCARD), 200);
        assert_true(run_entry_is_dropped(site, "run-files", run_entries(site, "run-files")));
    }
    assert_store_verifies(site);
}

static void a_purge_removes_all_of_one_run_and_the_store_still_verifies(void **state)
{
    struct site *site = *state;
    SCOPED_BODY *body = NULL;
    struct error err;

    run_start(site, RUN_PLAN);
    run_start(site, RUN_PLAN);

    struct site_job jobs[] = {run_claim(site), run_claim(site)};
    assert_refused(site, site_call(site, "POST", RUNS_V1 "/-/runs/1/purge", "{}"), 409,
                   "protected");
    for (int i = 0; i < 4; i++) {
        send_log(site, &jobs[i % 2], i / 2, "x", i / 2 + 1);
    }
    site_job_finish(site, &jobs[0], true);
    site_job_finish(site, &jobs[1], true);
    assert_int_equal(site_call(site, "POST", RUNS_V1 "/-/runs/1/purge", "{}"), 200);

    assert_true(run_entry_is_dropped(site, "runs", 1));
    assert_true(run_entry_is_dropped(site, "run-files", 2));
    assert_true(run_entry_is_dropped(site, "run-logs", 1));
    assert_true(run_entry_is_dropped(site, "run-logs", 3));
    assert_int_equal(runs_read_plan(site_runs(site), &runs_name, 1, FORM_JSON, &body, &err),
                     ST_REFUSED);
    assert_int_equal(err.cause, CAUSE_PURGED);
    assert_run(site, 1, "status", "planned_and_finished");
    assert_string_equal(run_log(site, 2, PHASE_PLAN, 100).text, "\2xx\3");
    assert_int_equal(runs_read_plan(site_runs(site), &runs_name, 2, FORM_JSON, &body, &err), ST_OK);
    assert_refused(site, site_run_start(site, "bob", (struct run_request){.configuration = 1}), 410,
                   "purged");
    assert_store_verifies(site);

    site_flip_bit(site, "states/acme%2Fapp/run-logs/0000000002.zst", -3);
    assert_reads(site, "/v1/verify?journal=states/acme%252Fapp/run-logs", "findings.#", "1");
}

static void a_purge_on_record_is_in_force_after_later_runs_until_a_sweep_finishes_it(void **state)
{
    struct site *site = *state;
    SCOPED_BODY *body = NULL;
    struct error err;

    run_start(site, RUN_PLAN);

    struct site_job job = run_claim(site);
    send_log(site, &job, 0, "x", 1);
    site_job_finish(site, &job, true);
    site->faults.denies_replace = true;
    assert_int_not_equal(site_call(site, "POST", RUNS_V1 "/-/runs/1/purge", "{}"), 200);
    site_switch(site);
    for (int later_runs = 0; later_runs < 2; later_runs++) {
        assert_int_equal(runs_read_plan(site_runs(site), &runs_name, 1, FORM_JSON, &body, &err),
                         ST_REFUSED);
        assert_int_equal(err.cause, CAUSE_PURGED);
        assert_reads(site, "/v1/verify?journal=states/acme%252Fapp/run-logs", "findings.0.kind",
                     "unfinished");
        run_start(site, RUN_PLAN);
    }
    site->faults.denies_replace = false;
    runs_sweep(site_runs(site));
    assert_true(run_entry_is_dropped(site, "run-logs", 1));
    assert_store_verifies(site);
}

static void a_purge_reaches_a_piece_of_log_that_landed_as_the_run_ended(void **state)
{
    struct site *site = *state;

    /* The first run has no log but that piece. */
    for (int number = 1; number <= 2; number++) {
        SCOPED_FREE char *purge = mem_printf(RUNS_V1 "/-/runs/%d/purge", number);

        run_start(site, RUN_PLAN);

        struct overtaking overtaking = {site, run_claim(site)};
        if (number == 2) {
            send_log(site, &overtaking.job, 0, "x", 1);
        }
        site->faults = (struct faults){
            .interrupt_at = "create", .interrupt = finish_on_other_node, .self = &overtaking};
        site_job_call(site, &overtaking.job, "POST", "log?offset=0", "xlate");
        assert_int_equal(site_call(site, "POST", purge, "{}"), 200);
        assert_true(run_entry_is_dropped(site, "run-logs", 2 * number - 1));
    }
    assert_store_verifies(site);
}

static void finish_and_purge_on_other_node(void *self)
{
    struct overtaking *overtaking = self;

    finish_on_other_node(self);
    site_switch(overtaking->site);
    assert_int_equal(
        site_call_as(overtaking->site, SITE_TOKEN, "POST", RUNS_V1 "/-/runs/1/purge", "{}"), 200);
    site_switch(overtaking->site);
}

static void a_piece_of_log_that_lands_after_the_purge_is_dropped_too(void **state)
{
    struct site *site = *state;

    run_start(site, RUN_PLAN);

    struct overtaking overtaking = {site, run_claim(site)};
    site->faults = (struct faults){
        .interrupt_at = "create", .interrupt = finish_and_purge_on_other_node, .self = &overtaking};
    site_job_call(site, &overtaking.job, "POST", "log?offset=0", "late");
    assert_true(run_entry_is_dropped(site, "run-logs", 1));
    assert_store_verifies(site);
}

static void uploads_that_no_run_used_can_be_purged(void **state)
{
    struct site *site = *state;
    const char *purge = RUNS_V1 "/-/configurations/purge";

    site_configuration(site, "before any run");
    assert_int_equal(site_call(site, "POST", purge, "{\"reason\":\"leak\"}"), 200);
    assert_member(site, "configurations", "[1]");
    assert_true(run_entry_is_dropped(site, "run-files", 2));
    assert_refused(site, site_run_start(site, "ann", (struct run_request){0}), 410, "purged");

    run_start(site, RUN_PLAN);
    assert_int_equal(site_run_decide(site, "ann", 1, RUN_DISCARD), 200);
    site_configuration(site, "unused");
    run_start(site, RUN_PLAN);
    assert_int_equal(site_call(site, "POST", purge, "{}"), 200);
    assert_member(site, "configurations", "[5]");
    for (int64_t upload = 4; upload <= 8; upload += 2) {
        assert_int_equal(run_entry_is_dropped(site, "run-files", upload), upload == 6);
    }
    assert_int_equal(site_call(site, "POST", purge, "{}"), 200);
    assert_member(site, "configurations", "[]");

    site_restart(site);
    run_claim(site);
    assert_reads(site, RUNS_V1 "/-/runs", "runs.#", "2");
    assert_reads(site, "/v1/audit?kind=run_purge", "entries.#", "2");
    assert_store_verifies(site);
}

static void a_purge_of_unused_uploads_spares_a_later_one_with_the_same_number(void **state)
{
    struct site *site = *state;
    SCOPED(orders) orders = {0};
    SCOPED(entry) upload = {0};
    struct journal_name files = run_files_of(&runs_name);
    struct error err;

    site_configuration(site, "leaked");
    assert_int_equal(site_call(site, "POST", RUNS_V1 "/-/configurations/purge", "{}"), 200);
    site_remove(site, "states/acme%2Fapp/run-files/0000000002.zst");
    site_runs_pass(site, 5000);

    /* These journals have no witness, as after the loss was accepted. */
    struct journals *journals = journals_new(site->store, &site->time.clock, 0);
    SCOPED(entry) head = {0};
    SCOPED_BODY *body = body_of_bytes(SPAN("needed"));
    json_auto_t *fields =
        json_pack("{ss si}", "kind", kind_table[KIND_UPLOAD].name, "configuration", 1);

    assert_int_equal(journal_head(journals, files.text, &head, &err), ST_OK);
    assert_int_equal(journal_append(journals, files.text, &head, fields, body, &upload, &err),
                     ST_OK);
    assert_int_equal(upload.number, 2);
    assert_int_equal(orders_read_for(journals, files.text, &orders, &err), ST_OK);
    assert_int_equal(orders.count, 1);
    assert_null(orders_covering(&orders, &upload));
    journals_free(journals);
}

static unsigned purge_version(struct site *site, const char *body)
{
    return site_call(site, "POST", RUNS_V1 "/-/purge", body);
}

static bool has_plan(struct site *site, int64_t number)
{
    SCOPED_BODY *body = NULL;
    struct error err;

    return runs_read_plan(site_runs(site), &runs_name, number, FORM_JSON, &body, &err) == ST_OK;
}

static void the_purge_of_a_version_takes_the_runs_that_wrote_it_or_planned_from_it(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);

    run_plan(site, RUN_PLAN); /* Run 2 ends before version 2, and run 3 after it. */
    site_runs_pass(site, 5000);
    run_start(site, RUN_PLAN);

    struct site_job overlapping = run_claim(site);
    assert_int_equal(site_job_write(site, &apply, 2), 200);
    send_log(site, &apply, 0, "x", 1);
    site_job_finish(site, &apply, true);
    site_job_finish(site, &overlapping, true);
    run_plan(site, RUN_SAVED);
    assert_int_equal(site_post(site, RUNS_STATE, 3, "L", "clean"), 200);
    run_plan(site, RUN_PLAN);

    assert_refused(site, purge_version(site, "{\"version\":2}"), 409, "protected");
    assert_member_has(site, "message", "run 4 of");
    assert_int_equal(site_run_decide(site, "ann", 4, RUN_DISCARD), 200);
    assert_int_equal(purge_version(site, "{\"version\":2,\"dry_run\":true}"), 200);
    assert_member(site, "runs", "[1,3,4]");
    assert_true(has_plan(site, 1));

    site->run_limits.on = false;
    site_restart(site);
    assert_int_equal(purge_version(site, "{\"version\":2}"), 200);
    assert_member(site, "runs", "[1,3,4]");
    assert_int_equal(purge_version(site, "{\"version\":2}"), 200);
    assert_member(site, "runs", "[]");
    site->run_limits.on = true;
    site_restart(site);
    for (int64_t number = 1; number <= 5; number++) {
        assert_int_equal(has_plan(site, number), number == 2 || number == 5);
    }
    assert_true(run_entry_is_dropped(site, "run-logs", 1));
    assert_store_verifies(site);
}

static void set_variable(struct site *site, const char *key, const char *value)
{
    SCOPED_FREE char *body =
        mem_printf("{\"variables\":[{\"key\":\"%s\",\"value\":\"%s\"}]}", key, value);

    site->time.now_ms += 2000;
    assert_int_equal(site_call(site, "POST", RUNS_V1 "/-/workspace", body), 200);
    site->time.now_ms += 2000;
}

static unsigned purge_values(struct site *site, const char *body)
{
    return site_call(site, "POST", RUNS_V1 "/-/workspace/purge", body);
}

static void the_purge_of_variables_takes_the_runs_that_planned_with_a_replaced_value(void **state)
{
    struct site *site = *state;

    set_variable(site, "region", "eu");
    run_plan(site, RUN_PLAN);
    set_variable(site, "password", "old");
    run_plan(site, RUN_PLAN);
    run_plan(site, RUN_SAVED);
    set_variable(site, "password", "new");
    run_plan(site, RUN_PLAN);

    assert_refused(site, purge_values(site, "{}"), 409, "protected");
    assert_int_equal(site_run_decide(site, "ann", 3, RUN_DISCARD), 200);
    assert_int_equal(purge_values(site, "{\"dry_run\":true}"), 200);
    assert_member(site, "runs", "[2,3]");
    assert_true(has_plan(site, 2));

    assert_int_equal(purge_values(site, "{}"), 200);
    assert_member(site, "runs", "[2,3]");
    assert_int_equal(purge_values(site, "{}"), 200);
    assert_member(site, "runs", "[]");
    for (int64_t number = 1; number <= 4; number++) {
        assert_int_equal(has_plan(site, number), number == 1 || number == 4);
    }
    assert_store_verifies(site);
}

static void the_purge_of_a_version_takes_the_runs_under_a_former_name(void **state)
{
    struct site *site = *state;

    run_plan(site, RUN_PLAN);
    assert_int_equal(site_call(site, "POST", RUNS_V1 "/-/rename", "{\"to\":\"acme/new\"}"), 200);
    assert_false(run_entry_is_dropped(site, "run-files", 2));
    assert_int_equal(site_call(site, "POST", "/v1/states/acme/new/-/purge", "{\"version\":1}"),
                     200);
    assert_member(site, "former_runs.#", "1");
    assert_true(run_entry_is_dropped(site, "run-files", 2));
    assert_reads(site, "/v1/verify?journal=states/acme%252Fapp/run-files", "findings.#", "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        agent_test(logs_that_interleave_read_back_whole_from_any_offset),
        agent_test(a_log_is_cut_at_its_cap_and_the_run_goes_on),
        agent_test(a_logs_secret_opens_that_log_for_a_time),
        agent_test(an_upload_needs_its_secret_and_cannot_be_replaced),
        agent_test(a_plan_without_its_bundle_cannot_be_confirmed),
        agent_test(a_bundle_that_lands_after_its_plan_is_dropped_too),
        agent_test(a_purge_removes_all_of_one_run_and_the_store_still_verifies),
        agent_test(a_purge_on_record_is_in_force_after_later_runs_until_a_sweep_finishes_it),
        agent_test(a_purge_reaches_a_piece_of_log_that_landed_as_the_run_ended),
        agent_test(a_piece_of_log_that_lands_after_the_purge_is_dropped_too),
        agent_test(uploads_that_no_run_used_can_be_purged),
        agent_test(a_purge_of_unused_uploads_spares_a_later_one_with_the_same_number),
        agent_test(the_purge_of_a_version_takes_the_runs_that_wrote_it_or_planned_from_it),
        agent_test(the_purge_of_a_version_takes_the_runs_under_a_former_name),
        agent_test(the_purge_of_variables_takes_the_runs_that_planned_with_a_replaced_value),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
