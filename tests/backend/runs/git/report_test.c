/* What a forge is told of runs. Most tests start the runs of commits themselves. */
#include "backend/runs/git/git.h"
#include "backend/runs/git/report_run.h"
#include "base/text.h"
#include "tests/support/site_git.h"
#include "tests/support/unit.h"

#define SERVER "https://state.example.com"
#define SUMMARY "{\"resources\": [{\"address\": \"random_pet.a\", \"action\": \"create\"}]}"

static const struct name other_name = {"acme/db", "acme%2Fdb"};

struct fixture {
    struct git_site *git;
    struct site *site; /* This and the next are those of `git`. */
    struct fake_forge *forge;
    struct fake_commit head; /* Of pull request 1. */
};

static void tie(struct fixture *fx, const struct name *name, const char *token)
{
    assert_int_equal(git_site_edit(fx->site, name->text,
                                   "{'repository':'%s','branch':'main','forge_token':'%s'}",
                                   fake_forge_repository(fx->forge), token),
                     200);
}

static int set_up(void **state)
{
    struct fixture *fx = mem_alloc(sizeof(*fx));

    (*(const enum forge_kind *)*state == FORGE_GITLAB ? git_site_setup_gitlab
                                                      : git_site_setup)((void **)&fx->git);
    fx->site = fx->git->site;
    fx->forge = fx->git->forge;
    git_site_tie(fx->git, RUNS_WORKSPACE, "app");
    fx->head = fake_forge_commit(fx->forge, "feature", "Add", "app/main.tf");
    fake_forge_open_pull_request(fx->forge, "feature", "main", false);
    *state = fx;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fx = *state;

    git_site_teardown((void **)&fx->git);
    free(fx);
    return 0;
}

static struct site_job claim_job(struct fixture *fx)
{
    struct site_job job = site_claim(fx->site, fx->git->agent, NULL);

    assert_string_not_equal(job.id, "");
    return job;
}

static void work(struct fixture *fx)
{
    reports_work(git_reports(fx->site->node.git), SERVER);
}

static void work_for(struct fixture *fx, int64_t duration_ms)
{
    work(fx);
    for (; duration_ms > 0; duration_ms -= 5000) {
        fx->site->time.now_ms += 5000;
        work(fx);
    }
}

/* A run of `fx->head`. */
static void start_run(struct fixture *fx, const struct name *name, enum run_kind kind,
                      int64_t pull_request)
{
    struct run_commit commit = {.repository = fake_forge_repository(fx->forge),
                                .id = fx->head.id,
                                .branch = pull_request != 0 ? "feature" : "main",
                                .pull_request = pull_request};
    struct run_request request = {name, &(struct actor){.name = "tfledger:git"}, "git",
                                  .commit = &commit, .kind = kind};
    json_auto_t *run = NULL;
    struct error err;

    if (runs_start(site_runs(fx->site), &request, &run, &err) != ST_OK) {
        fail_msg("%s", err.message);
    }
}

static void finish_plan(struct fixture *fx, const struct site_job *job)
{
    assert_int_equal(site_job_call(fx->site, job, "PUT", "files/summary", SUMMARY), 200);
    site_job_finish(fx->site, job, true);
}

static void plan_pull_request(struct fixture *fx, const struct name *name)
{
    start_run(fx, name, RUN_PLAN, 1);
    struct site_job job = claim_job(fx);
    finish_plan(fx, &job);
}

/* All that the commit was given, as in "pending Waiting for the plan; success ...". */
static struct site_text statuses_of(struct fixture *fx, struct fake_commit commit)
{
    json_auto_t *all = fake_forge_statuses(fx->forge, commit.id);
    SCOPED(buf) words = {0};
    struct site_text text;

    for (size_t i = 0; i < json_array_size(all); i++) {
        const json_t *status = json_array_get(all, i);

        buf_printf(&words, "%s%s %s", i > 0 ? "; " : "", doc_text(status, "state", ""),
                   doc_text(status, "description", ""));
    }
    text_copy(text.text, sizeof(text.text), buf_text(&words));
    return text;
}

#define assert_statuses(fx, expected)                                                              \
    assert_string_equal(statuses_of(fx, (fx)->head).text, expected)

/* Fails unless the pull request has `count` comments. Gives the last, or "". */
static struct site_text last_comment(struct fixture *fx, size_t count)
{
    json_auto_t *all = fake_forge_comments(fx->forge, 1);
    struct site_text text;

    assert_int_equal(json_array_size(all), count);
    text_copy(text.text, sizeof(text.text), doc_text(json_array_get(all, count - 1), "body", ""));
    return text;
}

#define assert_comment_has(fx, count, part)                                                        \
    do {                                                                                           \
        struct site_text comment_ = last_comment(fx, count);                                       \
        assert_contains(comment_.text, part);                                                      \
    } while (0)

static struct site_text problem_of(struct fixture *fx)
{
    assert_int_equal(site_call(fx->site, "GET", GIT_APP "/workspace", NULL), 200);
    return site_member(fx->site, "git.problem");
}

static void status_follows_a_run_to_its_apply_and_links_to_it(void **state)
{
    struct fixture *fx = *state;
    bool is_gitlab = strstr(fake_forge_setting(fx->forge), "gitlab") != NULL;

    start_run(fx, &runs_name, RUN_APPLY, 0);
    work(fx);
    struct site_job job = claim_job(fx);
    work(fx);
    finish_plan(fx, &job);
    work(fx);
    assert_int_equal(site_run_decide(fx->site, "bob", 1, RUN_CONFIRM), 200);
    work(fx);
    job = claim_job(fx);
    work(fx);
    site_job_finish(fx->site, &job, true);
    work(fx);
    assert_statuses(fx, is_gitlab
                            ? "pending Waiting for the plan; running Waiting for approval: 1 "
                              "to add; success Applied: 1 to add"
                            : "pending Waiting for the plan; pending Waiting for approval: 1 "
                              "to add; pending Applying: 1 to add; success Applied: 1 to add");

    json_auto_t *all = fake_forge_statuses(fx->forge, fx->head.id);
    assert_string_equal(doc_text(json_array_get(all, 0), "context", ""), "tfledger/acme/app");
    assert_string_equal(doc_text(json_array_get(all, 0), "target_url", ""),
                        SERVER "/#/states/acme/app/-/runs/1");
    assert_string_equal(problem_of(fx).text, "(none)");
}

static void pull_request_has_one_comment_which_an_older_plan_never_overwrites(void **state)
{
    struct fixture *fx = *state;
    struct fake_commit older = fx->head;

    start_run(fx, &runs_name, RUN_PLAN, 1);
    struct site_job slow = claim_job(fx);
    work(fx);
    last_comment(fx, 0);

    fx->head = fake_forge_commit(fx->forge, "feature", "Newer", "main.tf");
    plan_pull_request(fx, &runs_name);
    work(fx);
    assert_comment_has(fx, 1, "`acme/app`: 1 to add");
    assert_comment_has(fx, 1, "+ create   random_pet.a");

    finish_plan(fx, &slow);
    work_for(fx, 120000);
    assert_comment_has(fx, 1, "[run 2](" SERVER "/#/states/acme/app/-/runs/2)");
    assert_string_equal(statuses_of(fx, older).text,
                        "pending Waiting for the plan; success Planned: 1 to add");

    fx->head = fake_forge_commit(fx->forge, "feature", "Newest", "main.tf");
    start_run(fx, &runs_name, RUN_PLAN, 1);
    work(fx);
    assert_comment_has(fx, 1, "`acme/app`: waiting for the plan");
    assert_null(strstr(last_comment(fx, 1).text, "random_pet"));
}

static void failed_plan_is_reported_without_its_error(void **state)
{
    struct fixture *fx = *state;

    start_run(fx, &runs_name, RUN_PLAN, 1);
    struct site_job job = claim_job(fx);
    assert_int_equal(
        site_job_call(fx->site, &job, "PUT", "files/failure", "{\"error\": \"Error: hunter2\"}"),
        200);
    assert_int_equal(site_job_call(fx->site, &job, "POST", "finish",
                                   "{\"outcome\": \"errored\", \"detail\": \"hunter2\"}"),
                     200);
    work(fx);
    assert_statuses(fx, "failure The run failed");
    assert_comment_has(fx, 1, "`acme/app`: the plan failed");
    assert_null(strstr(last_comment(fx, 1).text, "hunter2"));
}

static void newest_run_of_a_commit_has_its_status_and_a_mere_plan_has_none(void **state)
{
    struct fixture *fx = *state;

    start_run(fx, &runs_name, RUN_APPLY, 0);
    start_run(fx, &runs_name, RUN_APPLY, 0);
    start_run(fx, &runs_name, RUN_PLAN, 0);
    work(fx);
    assert_int_equal(site_run_decide(fx->site, "bob", 1, RUN_CANCEL), 200);
    assert_int_equal(site_run_decide(fx->site, "bob", 3, RUN_CANCEL), 200);
    work(fx);
    assert_statuses(fx, "pending Waiting for the plan");
    assert_int_equal(site_run_decide(fx->site, "bob", 2, RUN_CANCEL), 200);
    work(fx);
    assert_statuses(fx, "pending Waiting for the plan; error The run was canceled");
}

static void workspaces_share_the_comment_of_their_tokens_user_and_no_other(void **state)
{
    struct fixture *fx = *state;
    const struct name third = {"acme/dns", "acme%2Fdns"};
    SCOPED_FREE char *forged = mem_printf("%s\n\n<!-- section acme%%2Fapp 0 1 1 1 -->",
                                          git_reports(fx->site->node.git)->marker);

    fake_forge_add_comment(fx->forge, 1, 3, forged);
    tie(fx, &other_name, FAKE_FORGE_TOKEN);
    plan_pull_request(fx, &runs_name);
    plan_pull_request(fx, &other_name);
    work(fx);
    assert_comment_has(fx, 2, "`acme/app`: 1 to add");
    assert_comment_has(fx, 2, "`acme/db`: 1 to add");

    tie(fx, &third, FAKE_FORGE_OTHER_TOKEN);
    plan_pull_request(fx, &third);
    work_for(fx, 120000);
    assert_comment_has(fx, 3, "`acme/dns`: 1 to add");

    json_auto_t *all = fake_forge_comments(fx->forge, 1);
    assert_string_equal(doc_text(json_array_get(all, 0), "body", ""), forged);
}

static void lost_reply_makes_no_second_comment(void **state)
{
    struct fixture *fx = *state;

    plan_pull_request(fx, &runs_name);
    fake_forge_set_fault(
        fx->forge,
        (struct fake_forge_fault){"POST /api/v3/repos/acme/infra/issues", 1, .loses_reply = true});
    work_for(fx, 120000);
    assert_comment_has(fx, 1, "1 to add");
    assert_int_equal(fake_forge_requests(fx->forge, "/comments 201"), 1);
    assert_string_equal(problem_of(fx).text, "(none)");
}

static void other_node_works(void *self)
{
    reports_work(git_reports(((struct fixture *)self)->site->other.git), SERVER);
}

static void lose_leases(struct fixture *fx)
{
    SCOPED(lock_list) list = {0};
    struct error err;

    locks_list(fx->site->locks, &list, &err);
    for (size_t i = 0; i < list.count; i++) {
        if (span_starts_with(span_of(list.items[i].name), LOCK_INTERNAL_PREFIX)) {
            locks_release(fx->site->locks, (struct lock_key){list.items[i].name, list.items[i].id},
                          LOCK_RELEASE_ALWAYS, &err);
        }
    }
}

static void other_node_works_without_leases(void *self)
{
    lose_leases(self);
    other_node_works(self);
}

/* One node's request to create the comment is on its way while the other does all its work. */
static void race_for_comment(struct fixture *fx, void (*meanwhile)(void *self))
{
    site_switch(fx->site);
    tie(fx, &other_name, FAKE_FORGE_TOKEN);
    plan_pull_request(fx, &runs_name);
    plan_pull_request(fx, &other_name);
    fake_forge_set_fault(fx->forge,
                         (struct fake_forge_fault){"POST /api/v3/repos/acme/infra/issues", 1,
                                                   meanwhile, .self = fx});
    work(fx);
    for (int i = 0; i < 2; i++) {
        site_switch(fx->site);
        work_for(fx, 130000);
    }
    assert_comment_has(fx, 1, "`acme/app`: 1 to add");
    assert_comment_has(fx, 1, "`acme/db`: 1 to add");
}

static void two_nodes_make_one_comment_and_set_each_status_once(void **state)
{
    struct fixture *fx = *state;

    race_for_comment(fx, other_node_works);
    assert_int_equal(fake_forge_requests(fx->forge, "/comments 201"), 1);
    assert_statuses(fx, "success Planned: 1 to add; success Planned: 1 to add");
}

static void second_comment_after_a_lost_lease_is_deleted(void **state)
{
    struct fixture *fx = *state;

    race_for_comment(fx, other_node_works_without_leases);
    assert_int_equal(fake_forge_requests(fx->forge, "DELETE"), 1);
}

static void edit_that_was_undone_is_made_again(void **state)
{
    struct fixture *fx = *state;

    plan_pull_request(fx, &runs_name);
    work(fx);
    struct site_text older = last_comment(fx, 1);
    fx->head = fake_forge_commit(fx->forge, "feature", "Newer", "main.tf");
    plan_pull_request(fx, &runs_name);
    work(fx);
    fake_forge_edit_comment(fx->forge, 1, older.text);
    work_for(fx, 60000);
    assert_comment_has(fx, 1, "[run 2]");
}

static void run_ends_on_other_node_without_leases(void *self)
{
    struct fixture *fx = self;
    struct caller caller = {0};
    json_auto_t *run = NULL;
    struct error err;

    caller_set_name(&caller, CALLER_TOKEN, "bob");
    runs_decide(fx->site->other.runs, &runs_name, 1, RUN_CANCEL,
                (struct run_asker){&caller, &(struct actor){.name = "bob"}}, NULL, &run, &err);
    other_node_works_without_leases(fx);
}

static void status_that_arrives_late_does_not_stay(void **state)
{
    struct fixture *fx = *state;

    site_switch(fx->site);
    start_run(fx, &runs_name, RUN_APPLY, 0);
    fake_forge_set_fault(fx->forge, (struct fake_forge_fault){"statuses", 1,
                                                              run_ends_on_other_node_without_leases,
                                                              .self = fx});
    work_for(fx, 5000);
    assert_statuses(fx, "error The run was canceled; pending Waiting for the plan; error The run "
                        "was canceled");
}

static void outage_is_shown_and_outlasted_also_by_a_restart(void **state)
{
    struct fixture *fx = *state;

    fake_forge_set_fault(fx->forge, (struct fake_forge_fault){.count = INT32_MAX, .status = 503});
    plan_pull_request(fx, &runs_name);
    work(fx);
    assert_string_equal(problem_of(fx).text, "(none)");
    work_for(fx, 3600000);
    struct site_text problem = problem_of(fx);
    assert_contains(problem.text, "run 1 is not reported yet: set the status of a commit of http");
    assert_contains(problem.text, "the forge answered 503");
    assert_in_range(fake_forge_requests(fx->forge, " 503"), 10, 40);

    site_restart(fx->site);
    lose_leases(fx);
    fake_forge_set_fault(fx->forge, (struct fake_forge_fault){0});
    work_for(fx, 900000);
    assert_statuses(fx, "success Planned: 1 to add");
    assert_comment_has(fx, 1, "1 to add");
    assert_string_equal(problem_of(fx).text, "(none)");
}

static void failure_of_any_call_to_the_store_or_the_locks_only_delays_the_report(void **state)
{
    struct fixture *fx = *state;
    struct faults *faults = &fx->site->faults;

    fx->site->ledger_options.wait_ms = 0;
    site_restart(fx->site);
    for (unsigned nth = 1, has_fired = true; has_fired; nth++) {
        fx->head = fake_forge_commit(fx->forge, "feature", "Newer", "main.tf");
        plan_pull_request(fx, &runs_name);
        *faults = (struct faults){.nth = nth, .after_effect = nth % 2 == 0, .for_good = true};
        work(fx);
        has_fired = faults->fired;
        *faults = (struct faults){0};
        site_restart(fx->site);
        work(fx);
        fx->site->time.now_ms += 125000;
        work(fx);

        SCOPED_FREE char *link = mem_printf("[run %u]", nth);
        struct site_text statuses = statuses_of(fx, fx->head);
        assert_comment_has(fx, 1, link);
        assert_contains(statuses.text, "success");
    }
}

static void token_that_may_not_write_is_named_until_it_is_replaced(void **state)
{
    struct fixture *fx = *state;

    tie(fx, &runs_name, FAKE_FORGE_READ_TOKEN);
    plan_pull_request(fx, &runs_name);
    work(fx);
    site_switch(fx->site);
    struct site_text problem = problem_of(fx);
    assert_contains(problem.text, "the token may not do this. It needs ");

    tie(fx, &runs_name, FAKE_FORGE_TOKEN);
    work_for(fx, 5000);
    assert_statuses(fx, "success Planned: 1 to add");
    assert_string_equal(problem_of(fx).text, "(none)");
}

static void copy_of_the_store_on_the_same_locks_has_its_own_problems(void **state)
{
    struct fixture *fx = *state;

    tie(fx, &runs_name, FAKE_FORGE_READ_TOKEN);
    plan_pull_request(fx, &runs_name);
    work(fx);
    assert_string_not_equal(problem_of(fx).text, "(none)");
    fx->site->ledger_options.store_identity = "a staging copy";
    site_restart(fx->site);
    assert_string_equal(problem_of(fx).text, "(none)");
}

/* Here the repository starts and ends the runs. */
static void statuses_end_when_the_workspace_is_untied_or_deleted(void **state)
{
    struct fixture *fx = *state;
    struct fake_commit planned = fx->head;

    git_site_tie(fx->git, other_name.text, "db");
    fx->head = fake_forge_commit(fx->forge, "main", "Push", "db/main.tf");
    git_site_poll(fx->git);
    work(fx);
    assert_string_equal(
        statuses_of(fx, planned).text,
        "success Not planned, since its files are unchanged; pending Waiting for the plan");

    assert_int_equal(git_site_edit(fx->site, RUNS_WORKSPACE, "{'repository':null}"), 200);
    assert_int_equal(
        site_call(fx->site, "DELETE", "/api/v2/organizations/acme/workspaces/db", NULL), 204);
    site_runs_pass(fx->site, 20000);
    work(fx);
    for (int i = 0; i < 2; i++) {
        json_auto_t *all = fake_forge_statuses(fx->forge, i == 0 ? planned.id : fx->head.id);
        json_auto_t *last = json_object();

        for (size_t at = 0; at < json_array_size(all); at++) {
            const json_t *status = json_array_get(all, at);

            doc_set_text(last, doc_text(status, "context", ""), doc_text(status, "state", ""));
        }
        assert_true(text_list_has("error,failure", doc_text(last, "tfledger/acme/app", "")));
        assert_true(text_list_has(i == 0 ? "success" : "error,failure",
                                  doc_text(last, "tfledger/acme/db", "")));
    }
}

static void failure_to_report_counts_for_the_metric(void **state)
{
    struct fixture *fx = *state;

    fake_forge_set_fault(fx->forge, (struct fake_forge_fault){"POST", INT32_MAX, .status = 403});
    git_site_poll(fx->git);
    assert_int_equal(git_health(fx->site->node.git).failing_workspaces, 0);
    work(fx);
    git_site_poll(fx->git);
    assert_int_equal(site_call(fx->site, "GET", "/metrics", NULL), 200);
    assert_contains(buf_text(&fx->site->answer.body), "\ntfledger_git_failing_workspaces 1\n");
    assert_contains(buf_text(&fx->site->answer.body),
                    "\ntfledger_git_oldest_look_timestamp_seconds ");
}

static void take_five_seconds(void *self)
{
    ((struct fixture *)self)->site->time.now_ms += 5000;
}

static void forge_that_hangs_is_waited_for_once_and_not_for_each_workspace(void **state)
{
    struct fixture *fx = *state;

    tie(fx, &other_name, FAKE_FORGE_TOKEN);
    plan_pull_request(fx, &runs_name);
    plan_pull_request(fx, &other_name);
    fake_forge_set_fault(fx->forge, (struct fake_forge_fault){NULL, INT32_MAX, take_five_seconds,
                                                              fx, .status = 504});
    work(fx);
    assert_int_equal(fake_forge_requests(fx->forge, " 504"), 1);
}

static void finished_reports_cost_nothing_and_lost_progress_only_a_repeat(void **state)
{
    struct fixture *fx = *state;

    plan_pull_request(fx, &runs_name);
    work_for(fx, 120000);
    size_t requests = fake_forge_requests(fx->forge, "");
    fx->site->faults.store_calls = 0;
    work_for(fx, 3600000);
    assert_int_equal(fx->site->faults.store_calls, 0);
    site_restart(fx->site);
    work(fx);
    assert_int_equal(fake_forge_requests(fx->forge, ""), requests);

    site_remove(fx->site, report_key_of("sealed/report-", RUNS_WORKSPACE).text);
    site_remove(fx->site, "sealed/reports");
    site_restart(fx->site);
    work(fx);
    assert_statuses(fx, "success Planned: 1 to add; success Planned: 1 to add");
    assert_comment_has(fx, 1, "1 to add");
}

static enum status pass_untouched(struct fixture *fx, const char *token)
{
    struct forge_pull_request pull_request = {1, .branch = "feature"};
    struct repository repository;
    struct error err;

    text_copy(pull_request.head.id, sizeof(pull_request.head.id), fx->head.id);
    assert_int_equal(
        forge_locate(fx->git->forges, fake_forge_repository(fx->forge), &repository, &err), ST_OK);
    return reports_pass_untouched(git_reports(fx->site->node.git),
                                  &(struct workspace){.name = runs_name}, &repository, token,
                                  &pull_request, &err);
}

static void first_report_does_not_wait_for_a_look_at_every_state(void **state)
{
    struct fixture *fx = *state;

    for (int i = 0; i < 250; i++) {
        SCOPED_FREE char *target = mem_printf("/state/aaa/plain%d", i);

        assert_int_equal(site_post(fx->site, target, 1, "lineage", "a"), 200);
    }
    plan_pull_request(fx, &runs_name);
    site_restart(fx->site);
    fx->site->faults.store_calls = 0;
    work(fx);
    assert_statuses(fx, "success Planned: 1 to add");
    assert_in_range(fx->site->faults.store_calls, 1, 100);
}

static void untouched_workspace_succeeds_once_and_never_in_place_of_a_run(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(pass_untouched(fx, NULL), ST_OK);
    for (int minute = 0; minute < 10; minute++, fx->site->time.now_ms += 60000) {
        assert_int_equal(pass_untouched(fx, FAKE_FORGE_READ_TOKEN), ST_FAILED);
    }
    assert_int_equal(fake_forge_requests(fx->forge, " 403"), 2);
    assert_int_equal(pass_untouched(fx, FAKE_FORGE_TOKEN), ST_OK);
    site_switch(fx->site);
    assert_int_equal(pass_untouched(fx, FAKE_FORGE_TOKEN), ST_OK);
    assert_statuses(fx, "success Not planned, since its files are unchanged");

    fx->head = fake_forge_commit(fx->forge, "main", "Merged", "main.tf");
    start_run(fx, &runs_name, RUN_APPLY, 0);
    assert_int_equal(pass_untouched(fx, FAKE_FORGE_TOKEN), ST_OK);
    assert_statuses(fx, "");
}

static enum forge_kind github = FORGE_GITHUB;
static enum forge_kind gitlab = FORGE_GITLAB;

#define on_forge(kind, test)                                                                       \
    {                                                                                              \
#test " on " #kind, test, set_up, tear_down, &(kind)                                       \
    }
#define on_both(test) on_forge(github, test), on_forge(gitlab, test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        on_both(status_follows_a_run_to_its_apply_and_links_to_it),
        on_both(pull_request_has_one_comment_which_an_older_plan_never_overwrites),
        on_both(workspaces_share_the_comment_of_their_tokens_user_and_no_other),
        on_both(token_that_may_not_write_is_named_until_it_is_replaced),
        on_both(copy_of_the_store_on_the_same_locks_has_its_own_problems),
        on_forge(github, failed_plan_is_reported_without_its_error),
        on_forge(github, newest_run_of_a_commit_has_its_status_and_a_mere_plan_has_none),
        on_forge(github, lost_reply_makes_no_second_comment),
        on_forge(github, two_nodes_make_one_comment_and_set_each_status_once),
        on_forge(github, second_comment_after_a_lost_lease_is_deleted),
        on_forge(github, edit_that_was_undone_is_made_again),
        on_forge(github, status_that_arrives_late_does_not_stay),
        on_forge(github, outage_is_shown_and_outlasted_also_by_a_restart),
        on_forge(github, failure_of_any_call_to_the_store_or_the_locks_only_delays_the_report),
        on_forge(github, statuses_end_when_the_workspace_is_untied_or_deleted),
        on_forge(github, failure_to_report_counts_for_the_metric),
        on_forge(github, forge_that_hangs_is_waited_for_once_and_not_for_each_workspace),
        on_forge(github, finished_reports_cost_nothing_and_lost_progress_only_a_repeat),
        on_forge(github, first_report_does_not_wait_for_a_look_at_every_state),
        on_forge(github, untouched_workspace_succeeds_once_and_never_in_place_of_a_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
