/* A job against a server and a client that misbehave. Also runs under ThreadSanitizer. */
#include <fcntl.h>
#include <unistd.h>

#include "agent/nofollow.h"
#include "tests/support/job_fixture.h"
#include "tests/support/unit.h"

#define LEAVES "printf left >errored.tfstate; exit 1"

static size_t states_on_disk(void)
{
    SCOPED(descriptor) folder = {open("states", O_RDONLY | O_CLOEXEC)};
    SCOPED(strings) names = {0};
    struct error err;

    assert_int_equal(folder_list(folder.fd, "states", &names, &err), ST_OK);
    return names.count;
}

static void the_log_arrives_once_and_masked_though_replies_are_lost(void **state)
{
    struct job_fixture *fx = *state;

    fx->flaky = true;
    job_fixture_run(fx, "grep -m 1 token $TF_CLI_CONFIG_FILE; pwd >&2; seq 200000; printf runs",
                    "finished", "");
    assert_contains(buf_text(&fx->log), "a1.\n  token = \"***\"\n/tfledger/work/config\n1\n2\n");
    assert_string_equal(strstr(buf_text(&fx->log), "\n199999\n"), "\n199999\n200000\nruns");
    assert_int_equal(strstr(fx->log.data, "runs") - strstr(fx->log.data, "\n1\n"), 1288896);
}

static void another_node_takes_over(void **state)
{
    struct job_fixture *fx = *state;
    struct job_fixture sick = {
        .state_status = 503, .state_reply = "", .mutex = PTHREAD_MUTEX_INITIALIZER};
    struct mock_http *first = mock_http_start(job_fixture_serve, &sick);

    strings_add(&fx->options.urls, span_of(mock_http_url(fx->mock)));
    free(fx->options.urls.items[0]);
    fx->options.urls.items[0] = mem_printf("%s/down", mock_http_url(first));
    job_fixture_run(fx, "cat $TF_CLI_CONFIG_FILE", "finished", "");
    mock_http_stop(first);
    assert_contains(buf_text(&sick.state), "/bundle");
    assert_null(strstr(buf_text(&fx->log), "/down"));
    buf_release(&sick.state);
}

static void a_cancel_interrupts_the_client_alone_and_waits_for_it(void **state)
{
    struct job_fixture *fx = *state;

    fx->cue = "ready";
    fx->cue_status = 200;
    job_fixture_run(fx,
                    "trap 'echo saved; exit 1' INT\n"
                    "sh -c 'echo ready; sleep 0.5; echo helper went on'; " WAITS,
                    "canceled", "the run was canceled");
    assert_contains(buf_text(&fx->log), "helper went on\n");
    assert_contains(buf_text(&fx->log), "saved\n");
}

static void a_client_that_will_not_stop_is_killed(void **state)
{
    struct job_fixture *fx = *state;

    fx->cue = "ready";
    fx->cue_status = 200;
    fx->options.cancel_grace_ms = 1;
    job_fixture_run(fx, "trap '' INT; " WAITS, "canceled", "was killed, so the state may lack");
}

static void the_time_limit_holds_without_the_server(void **state)
{
    struct job_fixture *fx = *state;

    doc_set_number(fx->order, "timeout_ms", 300);
    job_fixture_run(fx, WAITS, "errored", "the time limit of 300ms has passed");
}

static void a_lost_job_is_not_started(void **state)
{
    struct job_fixture *fx = *state;

    fx->cue = "";
    fx->cue_status = 410;
    job_fixture_run(fx, LEAVES, "errored", "has ended this job");
    assert_int_equal(fx->state.len, 0);
}

static void a_lost_job_is_interrupted_and_its_state_kept(void **state)
{
    struct job_fixture *fx = *state;

    fx->cue = "ready";
    fx->cue_status = fx->state_status = 410;
    fx->state_reply = "{\"refusal\":4}";
    job_fixture_run(fx, "trap '" LEAVES "' INT; " WAITS, "errored", "keeps it as refusal 4");
    assert_string_equal(buf_text(&fx->state), "/state/acme/app?ID=run-1, Bearer runs-token: left");
    assert_int_equal(states_on_disk(), 0);
}

static void a_state_that_the_server_does_not_keep_stays_on_disk(void **state)
{
    struct job_fixture *fx = *state;

    fx->state_status = 413;
    fx->state_reply = "{}";
    job_fixture_run(fx, LEAVES, "errored", "/states/run-1-");
    assert_int_equal(states_on_disk(), 1);
}

static void an_interrupted_agent_waits_out_no_outage(void **state)
{
    struct job_fixture *fx = *state;

    fx->interrupts = true;
    fx->state_status = 503;
    fx->state_reply = "{}";
    job_fixture_run(fx, LEAVES, "errored", "/states/run-1-");
    assert_int_equal(states_on_disk(), 1);
}

static void plan_a_folder_with(struct job_fixture *fx, const char *file, const char *refusal)
{
    fx->other_file = file;
    doc_set_text(fx->order, "phase", "plan");
    job_fixture_run(fx, "echo {}", refusal[0] == '\0' ? "finished" : "errored", refusal);
}

static void a_folder_without_a_configuration_is_not_planned(void **state)
{
    plan_a_folder_with(*state, ".hidden.tf", "tofu finds no configuration file in the top folder");
}

static void but_a_destroy_needs_none(void **state)
{
    struct job_fixture *fx = *state;

    doc_set_flag(fx->order, "destroy", true);
    plan_a_folder_with(fx, "README.md", "");
}

static void a_tofu_file_is_a_configuration_for_opentofu(void **state)
{
    plan_a_folder_with(*state, "main.tofu.json", "");
}

static void but_not_for_terraform(void **state)
{
    struct job_fixture *fx = *state;

    doc_set_text(json_array_get(fx->context.binaries, 0), "name", "terraform");
    doc_set_text(fx->order, "binary", "terraform");
    plan_a_folder_with(fx, "main.tofu", "terraform finds no configuration file");
}

static void a_plan_that_goes_on_after_an_error_has_failed(void **state)
{
    struct job_fixture *fx = *state;

    doc_set_text(fx->order, "phase", "plan");
    job_fixture_run(
        fx, "[ $1 = plan ] || { echo {}; exit; }; printf '\\nError: bad\\nPlan: 1 to add'; exit 2",
        "errored", "went on after an error");
}

static void the_clients_own_log_does_not_hide_that_error(void **state)
{
    struct job_fixture *fx = *state;

    doc_set_text(fx->order, "phase", "plan");
    job_fixture_run(fx,
                    "[ $1 = plan ] || { echo {}; exit; }\n"
                    "printf '2026-01-02T03:04:05.678Z [INFO]  CLI args:\\n  | "
                    "more\\n{\"@level\":\"info\"}\\n'\n"
                    "printf '\\nError: bad\\nPlan: 1 to add'; exit 2",
                    "errored", "went on after an error");
}

static void a_refused_bundle_gives_its_cause(void **state)
{
    struct job_fixture *fx = *state;

    fx->options.limits.bytes = 1;
    job_fixture_run(fx, "true", "errored", "max_unpacked_size");
}

static void a_drift_check_refreshes_whatever_the_environment_says(void **state)
{
    struct job_fixture *fx = *state;

    doc_set_text(fx->order, "phase", "plan");
    doc_set_flag(fx->order, "refresh", true);
    doc_set_flag(fx->order, "must_refresh", true);
    job_fixture_run(fx, "echo \"$*\"; exit 1", "errored", "status 1");
    assert_contains(buf_text(&fx->log), " -refresh=true\n");
}

static void a_path_inside_the_store_is_not_shown_to_runs(void **state)
{
    struct job_fixture *fx = *state;
    const char *const paths[] = {"store/states", "link", "store-notes"};
    struct error err;

    assert_int_equal(mkdir("store", 0700) + mkdir("store/states", 0700) +
                         mkdir("store-notes", 0700) + symlink("store/states", "link"),
                     0);
    strings_add(&fx->options.hidden, SPAN("store"));
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        SCOPED_FREE char *path = mem_printf("%s/%s", fx->top, paths[i]);

        strings_release(&fx->options.read_only);
        strings_add(&fx->options.read_only, span_of(path));
        sandbox_release(&fx->context.sandbox);
        assert_int_equal(sandbox_init(&fx->context.sandbox, &fx->options, &err),
                         i < 2 ? ST_INVALID : ST_OK);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        job_test(the_log_arrives_once_and_masked_though_replies_are_lost),
        job_test(another_node_takes_over),
        job_test(a_cancel_interrupts_the_client_alone_and_waits_for_it),
        job_test(a_client_that_will_not_stop_is_killed),
        job_test(the_time_limit_holds_without_the_server),
        job_test(a_lost_job_is_not_started),
        job_test(a_lost_job_is_interrupted_and_its_state_kept),
        job_test(a_state_that_the_server_does_not_keep_stays_on_disk),
        job_test(an_interrupted_agent_waits_out_no_outage),
        job_test(a_folder_without_a_configuration_is_not_planned),
        job_test(but_a_destroy_needs_none),
        job_test(a_tofu_file_is_a_configuration_for_opentofu),
        job_test(but_not_for_terraform),
        job_test(a_plan_that_goes_on_after_an_error_has_failed),
        job_test(the_clients_own_log_does_not_hide_that_error),
        job_test(a_refused_bundle_gives_its_cause),
        job_test(a_drift_check_refreshes_whatever_the_environment_says),
        job_test(a_path_inside_the_store_is_not_shown_to_runs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
