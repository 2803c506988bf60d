/* What an agent and a run's token can do, what is stored of a job, and what a silence leads to. */
#include "backend/api/exchange.h"
#include "backend/cloud/ids.h"
#include "backend/cloud/runs/engine.h"
#include "tests/support/site_run_steps.h"
#include "tests/support/unit.h"

#define CLAIM "0123456789abcdef0123"

static void a_repeated_claim_gets_the_same_job_on_any_node(void **state)
{
    struct site *site = *state;

    run_start(site, RUN_PLAN);
    run_start(site, RUN_PLAN);

    struct site_job first = site_claim(site, runs_agent(), CLAIM);
    site_switch(site);
    struct site_job again = site_claim(site, runs_agent(), CLAIM);
    assert_string_not_equal(first.id, "");
    assert_string_equal(first.id, again.id);
    assert_string_equal(first.token, again.token);
    assert_string_not_equal(run_claim(site).id, first.id);
    site_claim(site, runs_agent(), "short");
    assert_member(site, "error", "bad_request");
}

static void an_agent_reaches_only_the_jobs_that_it_claimed(void **state)
{
    struct site *site = *state;
    struct site_text elsewhere = site_token_new(site, "elsewhere", "agent:prod/*", NULL);
    struct site_text other = site_token_new(site, "other", "agent:*", NULL);

    run_start(site, RUN_APPLY);
    assert_string_equal(site_claim(site, elsewhere.text, NULL).id, "");
    site_claim(site, SITE_TOKEN, NULL);
    assert_member(site, "error", "forbidden");

    struct site_job job = run_claim(site);
    snprintf(job.agent, sizeof(job.agent), "%.100s", other.text);
    assert_int_equal(site_job_call(site, &job, "GET", "bundle", NULL), 410);
    assert_int_equal(site_job_call(site, &job, "POST", "log?offset=0", "x"), 410);
    assert_int_equal(site_job_call(site, &job, "PUT", "files/bundle", "x"), 410);
    assert_int_equal(site_job_call(site, &job, "POST", "finish", "{\"outcome\":\"errored\"}"), 410);
    assert_run(site, 1, "status", "planning");
}

static void a_job_goes_to_an_agent_with_its_binary(void **state)
{
    struct site *site = *state;
    const char *settings = RUNS_V1 "/-/workspace";

    run_start(site, RUN_APPLY);
    assert_int_equal(site_call(site, "POST", settings, "{\"binary\":\"tofu\"}"), 200);
    assert_no_job(site);
    assert_holder(site, "nobody");
    assert_int_equal(
        site_call(site, "POST", settings, "{\"binary\":\"terraform\",\"binary_version\":\"1.11\"}"),
        200);

    struct site_job plan = run_claim(site);
    site_job_finish(site, &plan, true);
    assert_int_equal(site_run_decide(site, "ann", 1, RUN_CONFIRM), 200);
    site_call_as(site, runs_agent(), "POST", "/v1/agent/claim",
                 "{\"agent\":\"a\",\"claim\":\"" CLAIM
                 "\",\"binaries\":[{\"name\":\"terraform\",\"version\":\"1.11.5\"}]}");
    assert_member(site, "job", "null");
    run_claim(site);
}

static void set_variable(struct site *site, const char *value)
{
    SCOPED_FREE char *body =
        mem_printf("{\"variables\":[{\"key\":\"v\",\"value\":\"%s\"}]}", value);

    assert_int_equal(site_call(site, "POST", RUNS_V1 "/-/workspace", body), 200);
}

static void variables_are_fixed_by_the_plan_and_go_with_its_bundle_at_the_end(void **state)
{
    struct site *site = *state;
    json_auto_t *given = json_pack("[{ss ss}]", "key", "v", "value", "\"given\"");
    struct run_request request = {.configuration = site_configuration(site, "c"),
                                  .variables = given};

    assert_int_equal(site_run_start(site, "ann", request), 200);
    set_variable(site, "planned");

    struct site_job job = run_claim(site);
    set_variable(site, "later");
    site_job_finish(site, &job, true);
    assert_int_equal(site_run_decide(site, "ann", 1, RUN_CONFIRM), 200);
    job = run_claim(site);
    assert_member(site, "job.variables.0.value", "planned");
    assert_member(site, "job.variables.1.value", "\"given\"");
    assert_false(run_entry_is_dropped(site, "run-files", 3));
    site_job_finish(site, &job, true);
    assert_true(run_entry_is_dropped(site, "runs", 2));
    assert_true(run_entry_is_dropped(site, "run-files", 3));
    assert_false(run_entry_is_dropped(site, "run-files", 4));
}

static unsigned read_variables(struct site *site, const char *token, const char *workspace)
{
    struct name name;
    struct error err;

    assert_int_equal(cloud_name_of("acme", workspace, &name, &err), ST_OK);
    SCOPED_FREE char *path =
        mem_printf("/api/v2/workspaces/%s/all-vars", cloud_id_of("ws", 0, &name).text);
    return site_call_as(site, token, "GET", path, NULL);
}

static void a_runs_token_does_only_what_its_job_needs(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, "/state/acme/net", 1, "N", "net"), 200);
    assert_int_equal(site_call(site, "POST", RUNS_V1 "/-/workspace", "{\"reads\":[\"acme/net\"]}"),
                     200);
    run_start(site, RUN_APPLY);

    struct site_job job = run_claim(site);
    site_switch(site);
    assert_int_equal(site_call_as(site, job.token, "GET", RUNS_STATE, NULL), 200);
    assert_int_equal(site_call_as(site, job.token, "GET", "/state/acme/net", NULL), 200);
    assert_int_equal(site_call_as(site, job.token, "GET", "/state/acme/other", NULL), 403);
    assert_int_equal(read_variables(site, job.token, "app"), 200);
    assert_int_equal(read_variables(site, job.token, "net"), 403);
    assert_int_equal(site_call_as(site, job.token, "GET", "/v1/states/acme/net/-/workspace", NULL),
                     403);
    assert_int_equal(site_job_write(site, &job, 2), 403);
    assert_int_equal(site_call_as(site, job.token, "GET", RUNS_V1 "/-/runs/1/log", NULL), 403);
    site_job_finish(site, &job, true);
    assert_int_equal(site_call_as(site, job.token, "GET", RUNS_STATE, NULL), 401);

    assert_int_equal(site_run_decide(site, "ann", 1, RUN_CONFIRM), 200);
    job = run_claim(site);
    assert_int_equal(site_call_as(site, job.token, "UNLOCK", RUNS_STATE, NULL), 403);
    assert_int_equal(site_call_as(site, job.token, "POST", RUNS_V1 "/-/unlock", "{}"), 403);
    assert_int_equal(
        site_call_as(site, job.token, "POST", "/state/acme/net", site_state(2, "N", "x").text),
        403);
    assert_int_equal(site_call_as(site, job.token, "POST", "/v1/agent/claim", "{}"), 403);

    SCOPED_FREE char *sign_in = mem_printf("{\"token\":\"%s\"}", job.token);
    assert_int_equal(site_call_as(site, NULL, "POST", "/v1/session", sign_in), 401);
    job.token[5] = job.token[5] == '0' ? '1' : '0';
    assert_int_equal(site_job_write(site, &job, 2), 401);
    assert_holder(site, "run:1");
}

static void a_runs_token_reads_nothing_but_states(void **state)
{
    static const char *const targets[] = {RUNS_V1 "/-/workspace", RUNS_V1 "/-/refusals",
                                          "/v1/workspaces",       "/v1/audit",
                                          "/v1/logins",           "/metrics"};
    struct site *site = *state;

    assert_int_equal(site_call(site, "POST", RUNS_V1 "/-/workspace", "{\"reads\":[\"*\"]}"), 200);

    struct site_job job = run_to_apply(site);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        assert_int_equal(site_call_as(site, job.token, "GET", targets[i], NULL), 403);
    }
    assert_int_equal(site_call_as(site, job.token, "POST", "/v1/logins", "{}"), 403);
    assert_int_equal(site_call_as(site, job.token, "GET", "/outputs/" RUNS_WORKSPACE, NULL), 200);
}

static void a_dead_agents_run_ends_and_its_late_write_is_kept(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);

    assert_int_equal(site_job_write(site, &apply, 2), 200);
    site_runs_pass(site, RUNS_SILENCE_MS - 1);
    assert_holder(site, "run:1");
    site_runs_pass(site, 1);
    assert_holder(site, "nobody");
    assert_run(site, 1, "status", "errored");
    assert_member(site, "versions", "[2]");
    assert_no_job(site);

    site_switch(site);
    site->time.now_ms += 86400000;
    assert_refused(site, site_job_call(site, &apply, "POST", "log?offset=0", "x"), 410, "job_lost");
    assert_int_equal(site_job_call(site, &apply, "POST", "finish", "{\"outcome\":\"finished\"}"),
                     410);
    assert_int_equal(site_call_as(site, apply.token, "GET", RUNS_STATE, NULL), 401);
    assert_refused(site, site_job_write(site, &apply, 3), 410, "lock_lost");
    assert_reads(site, RUNS_V1 "/-/refusals", "refusals.0.serial", "3");
    assert_state(site, RUNS_STATE, 2, "L", "run");
    site->time.now_ms += INT64_C(6) * 86400000;
    assert_int_equal(site_job_write(site, &apply, 4), 401);
}

static void a_late_write_without_the_locks_id_is_kept_too(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);

    site_runs_pass(site, RUNS_SILENCE_MS);
    assert_refused(
        site, site_call_as(site, apply.token, "POST", RUNS_STATE, site_state(2, "L", "run").text),
        410, "lock_lost");
    assert_reads(site, RUNS_V1 "/-/refusals", "refusals.0.serial", "2");
}

struct breakdown {
    struct faults *faults;
    const char *call;
};

static void fail_again(void *self)
{
    struct breakdown *breakdown = self;

    breakdown->faults->nth = breakdown->faults->calls + 1;
    breakdown->faults->interrupt_at = breakdown->call;
}

/* Fails every call with that name, and no other. */
static void break_down(struct site *site, struct breakdown *breakdown)
{
    site->ledger_options.wait_ms = 0;
    site_restart(site);
    site->faults = (struct faults){
        .interrupt_at = breakdown->call, .interrupt = fail_again, .self = breakdown};
}

static void a_late_write_is_refused_though_the_lock_could_not_be_given_back(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);
    struct breakdown releases = {&site->faults, "release"};

    break_down(site, &releases);
    site_job_finish(site, &apply, true);
    assert_holder(site, "run:1");
    assert_refused(site, site_job_write(site, &apply, 2), 410, "lock_lost");
    site->faults = (struct faults){0};
    assert_reads(site, RUNS_V1 "/-/refusals", "refusals.0.serial", "2");
    assert_state(site, RUNS_STATE, 1, "L", "first");
}

static void a_store_that_takes_no_heartbeat_does_not_count_as_silence(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);
    struct breakdown writes = {&site->faults, "create"};

    break_down(site, &writes);
    site_runs_pass(site, RUNS_SILENCE_MS - 5000);
    assert_int_equal(site_job_call(site, &apply, "POST", "log?offset=0", NULL), 503);
    site->faults = (struct faults){0};
    site_runs_pass(site, 10000);
    assert_run(site, 1, "status", "applying");
    site_runs_pass(site, RUNS_SILENCE_MS);
    assert_run(site, 1, "status", "errored");
}

static void neither_a_restart_nor_an_outage_counts_as_silence(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);

    site_runs_pass(site, RUNS_SILENCE_MS / 2);
    site->time.now_ms += 10 * (int64_t)RUNS_SILENCE_MS;
    site_restart(site);
    site_runs_pass(site, RUNS_SILENCE_MS / 2);
    site->faults.down[FAULTY_STORE] = true;
    site_runs_pass(site, RUNS_SILENCE_MS);
    site->faults.down[FAULTY_STORE] = false;
    site_runs_pass(site, 5000);
    site_job_finish(site, &apply, true);
    assert_run(site, 1, "status", "applied");
}

static void heartbeats_keep_a_job_alive_from_another_node_in_few_entries(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);

    for (int second = 0; second < 180; second += 2) {
        assert_int_equal(site_job_call(site, &apply, "POST", "log?offset=0", NULL), 200);
        site_switch(site);
        site_runs_pass(site, 2000);
        site_switch(site);
    }
    assert_run(site, 1, "status", "applying");
    assert_int_equal(run_entries(site, "runs"), 5);
    assert_int_equal(run_entries(site, "run-logs"), 12);
}

static void an_overdue_job_is_told_to_stop_and_then_ended(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);

    site->time.now_ms += RUNS_JOB_MS;
    runs_sweep(site_runs(site));
    assert_int_equal(site_job_call(site, &apply, "POST", "log?offset=0", NULL), 200);
    assert_member(site, "cancel", "true");
    assert_int_equal(site_job_write(site, &apply, 2), 200);
    site->time.now_ms += 600000;
    assert_run(site, 1, "status", "errored");
    assert_member_has(site, "detail", "run_timeout");
}

static void revoking_an_agent_ends_its_jobs(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);

    site_token_revoke(site, "builder");
    assert_int_equal(site_call_as(site, apply.token, "GET", RUNS_STATE, NULL), 401);
    assert_refused(site, site_job_write(site, &apply, 2), 410, "lock_lost");
    assert_run(site, 1, "status", "errored");
}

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
    assert_int_equal(runs_read_plan(site_runs(site), &runs_name, 1, PLAN_JSON, &body, &err),
                     ST_REFUSED);
    assert_int_equal(err.cause, CAUSE_PURGED);
    assert_run(site, 1, "status", "planned_and_finished");
    assert_string_equal(run_log(site, 2, PHASE_PLAN, 100).text, "\2xx\3");
    assert_int_equal(runs_read_plan(site_runs(site), &runs_name, 2, PLAN_JSON, &body, &err), ST_OK);
    assert_refused(site, site_run_start(site, "bob", (struct run_request){.configuration = 1}), 410,
                   "purged");
    assert_store_verifies(site);

    site_flip_bit(site, "states/acme%2Fapp/run-logs/0000000002.zst", -3);
    assert_reads(site, "/v1/verify?journal=states/acme%252Fapp/run-logs", "findings.#", "1");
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        agent_test(a_repeated_claim_gets_the_same_job_on_any_node),
        agent_test(an_agent_reaches_only_the_jobs_that_it_claimed),
        agent_test(a_job_goes_to_an_agent_with_its_binary),
        agent_test(variables_are_fixed_by_the_plan_and_go_with_its_bundle_at_the_end),
        agent_test(a_runs_token_does_only_what_its_job_needs),
        agent_test(a_runs_token_reads_nothing_but_states),
        agent_test(a_dead_agents_run_ends_and_its_late_write_is_kept),
        agent_test(a_late_write_without_the_locks_id_is_kept_too),
        agent_test(a_late_write_is_refused_though_the_lock_could_not_be_given_back),
        agent_test(a_store_that_takes_no_heartbeat_does_not_count_as_silence),
        agent_test(neither_a_restart_nor_an_outage_counts_as_silence),
        agent_test(heartbeats_keep_a_job_alive_from_another_node_in_few_entries),
        agent_test(an_overdue_job_is_told_to_stop_and_then_ended),
        agent_test(revoking_an_agent_ends_its_jobs),
        agent_test(logs_that_interleave_read_back_whole_from_any_offset),
        agent_test(a_log_is_cut_at_its_cap_and_the_run_goes_on),
        agent_test(a_logs_secret_opens_that_log_for_a_time),
        agent_test(an_upload_needs_its_secret_and_cannot_be_replaced),
        agent_test(a_plan_without_its_bundle_cannot_be_confirmed),
        agent_test(a_bundle_that_lands_after_its_plan_is_dropped_too),
        agent_test(a_purge_removes_all_of_one_run_and_the_store_still_verifies),
        agent_test(a_purge_reaches_a_piece_of_log_that_landed_as_the_run_ended),
        agent_test(a_piece_of_log_that_lands_after_the_purge_is_dropped_too),
        agent_test(uploads_that_no_run_used_can_be_purged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
