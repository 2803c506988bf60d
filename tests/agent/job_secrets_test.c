/* How variables and secrets reach a job, and stay out of what it sends back. Also runs under
 * ThreadSanitizer. */
#include <fcntl.h>

#include "agent/nofollow.h"
#include "tests/support/job_fixture.h"
#include "tests/support/unit.h"

static void variables_reach_the_client_and_no_process_of_the_sandbox(void **state)
{
    struct job_fixture *fx = *state;

    json_object_set_new(fx->order, "variables",
                        json_pack("[{ss ss ss} {ss ss ss}]", "category", "env", "key", "ODD",
                                  "value", "it's $(odd)\n`x` \\", "category", "env", "key",
                                  "TF_WORKSPACE", "value", "other"));
    job_fixture_run(
        fx,
        "printf '[%s] %s ' \"$ODD\" $TF_WORKSPACE; cat /proc/1/environ /proc/1/cmdline | grep -c "
        "ODD",
        "errored", "`apply` ended with status 1");
    assert_contains(buf_text(&fx->log), "TF_WORKSPACE is ignored");
    assert_contains(buf_text(&fx->log), "[it's $(odd)\n`x` \\] app 0\n");
}

static void plan_with_a_secret(struct job_fixture *fx, const char *script)
{
    doc_set_text(fx->order, "phase", "plan");
    json_object_set_new(fx->order, "variables",
                        json_pack("[{ss ss sb}]", "key", "v", "value", "hunter2", "sensitive", 1));
    job_fixture_run(fx, script, "finished", "");
}

#define TELLS_WORDS "[ $1 = plan ] && cat init-words || { echo \"$*\" >&2; echo {}; }"

static void every_command_gets_the_variables_that_modules_may_depend_on(void **state)
{
    struct job_fixture *fx = *state;

    plan_with_a_secret(fx, TELLS_WORDS);
    assert_contains(buf_text(&fx->log), "init -input=false -no-color" FILE_OF_V);
    assert_contains(buf_text(&fx->log), "show -json -no-color" FILE_OF_V " /tfledger/work/tfplan");
    assert_contains(buf_text(&fx->log), "providers schema -json -no-color" FILE_OF_V);
}

static void but_not_from_a_client_that_would_refuse_them(void **state)
{
    struct job_fixture *fx = *state;

    doc_set_text(json_array_get(fx->context.binaries, 0), "name", "terraform");
    doc_set_text(fx->order, "binary", "terraform");
    plan_with_a_secret(fx, TELLS_WORDS);
    assert_contains(buf_text(&fx->log), "providers schema");
    assert_null(strstr(buf_text(&fx->log), "-var-file"));
}

static void the_redacted_plan_lacks_a_secret_that_the_configuration_does_not_mark(void **state)
{
    struct job_fixture *fx = *state;

    plan_with_a_secret(fx, "echo '{\"output_changes\": {\"o\": {\"before\": {\"a\": \"old\"}, "
                           "\"after\": {\"a\": \"is hunter2\", \"b\": \"open\"}}}}'");
    assert_contains(buf_text(&fx->redacted),
                    "{\"a\": \"(changed sensitive value)\", \"b\": \"open\"}");
}

static void the_log_masks_what_the_state_marks_wherever_it_is_cut(void **state)
{
    struct job_fixture *fx = *state;

    fx->stored_state =
        "{\"outputs\":{\"o\":{\"value\":\"of-an-output\",\"sensitive\":true}},"
        "\"resources\":[{\"instances\":[{\"attributes\":{\"a\":\"attribute\",\"b\":\"not-marked\"},"
        "\"sensitive_attributes\":[[{\"value\":\"a\"}]]}]}]}";
    job_fixture_run(
        fx,
        "echo of-an-output not-marked; for c in a t t r i b u t e; do printf $c; sleep 0.01; done",
        "finished", "");
    assert_contains(buf_text(&fx->log), "\n*** not-marked\n***");
}

static void a_plans_report_waits_for_what_the_plan_marks(void **state)
{
    struct job_fixture *fx = *state;

    plan_with_a_secret(fx,
                       "[ $1 = plan ] && printf 'Changes to Outputs:\\na newly-marked copy\\n' || "
                       "echo '{\"output_changes\": {\"o\": {\"after\": \"newly-marked\", "
                       "\"after_sensitive\": true}}}'");
    assert_contains(buf_text(&fx->log), "Outputs:\na *** copy\n");
}

static void a_run_gets_the_authorities_and_no_key_from_their_file(void **state)
{
#define PEM(kind, text) "-----BEGIN " kind "-----\n" text "\n-----END " kind "-----\n"
    struct job_fixture *fx = *state;
    struct error err;

    fx->options.http.ca_file = "ca.pem";
    assert_int_equal(nofollow_write(AT_FDCWD, "ca.pem",
                                    SPAN(PEM("CERTIFICATE", "one") PEM("PRIVATE KEY", "key")
                                             PEM("CERTIFICATE", "two")),
                                    &err),
                     ST_OK);
    job_fixture_run(fx, "cat $SSL_CERT_FILE", "finished", "");
    assert_string_equal(strstr(buf_text(&fx->log), "-----"),
                        PEM("CERTIFICATE", "one") PEM("CERTIFICATE", "two"));
}

/* What stays is word for word: names, a value that only the client marks, and long numbers. */
#define PLAN(v, pin, map, old, new, number)                                                        \
    "{\"variables\":{\"v\":{\"value\":" v "},\"pin\":{\"value\":" pin "},\"map\":{\"value\":" map  \
    "},\"open\":{\"value\":[0.1,0.12345678901234567891,99999999999999999999,\"\\\"7\"]}},"         \
    "\"planned_values\":{\"root_module\":{\"resources\":[{\"address\":\"a.hunter2\","              \
    "\"schema_version\":0,\"values\":{\"a\":" v ",\"p\":[" pin "],\"n\":" number "}}]}},"          \
    "\"resource_changes\":[{\"change\":{\"actions\":[],\"before\":{\"a\":" old                     \
    "},\"after\":{\"a\":" new ",\"b\":\"marked 42\"},\"after_sensitive\":{\"b\":true}}}],"         \
                              "\"output_changes\":{\"value\":{\"actions\":[],\"before\":" old      \
                              ",\"after\":" new "}},"                                              \
                                                "\"configuration\":{\"x\":{\"constant_value\":" v  \
                                                "}}}"
#define HIDDEN "\"(sensitive value)\""

static void the_plans_json_lacks_the_sensitive_variables_and_nothing_else(void **state)
{
    struct job_fixture *fx = *state;

    doc_set_text(fx->order, "phase", "plan");
    json_object_set_new(fx->order, "variables",
                        json_pack("[{ss ss sb} {ss ss ss sb} {ss ss sb sb}]", "key", "v", "value",
                                  "hunter2", "sensitive", 1, "key", "TF_VAR_pin", "category", "env",
                                  "value", "42", "sensitive", 1, "key", "map", "value",
                                  "{n = 7654321, on = true}", "hcl", 1, "sensitive", 1));
    job_fixture_run(fx,
                    "cat <<'END'\n" PLAN("\"hunter2\"", "\"42\"", "{\"n\":7654321,\"on\":true}",
                                         "\"old\"", "\"is hunter2\"", "7654321") "\nEND",
                    "finished", "");
    assert_string_equal(buf_text(&fx->json), PLAN(HIDDEN, HIDDEN, "{\"n\":0,\"on\":false}", HIDDEN,
                                                  "\"(changed sensitive value)\"", "0"));
}

static void the_clients_first_error_is_kept_masked_and_out_of_the_detail(void **state)
{
    struct job_fixture *fx = *state;

    job_fixture_run(
        fx,
        "printf 'a: Error: quoted\\n\\nError: first\\n\\n  on a.tf\\nruns-'; sleep 0.05\n"
        "printf 'token is bad\\n\\n\\nError: second\\n'; exit 1",
        "errored", "`apply` ended with status 1");
    assert_string_equal(doc_text(fx->failure, "error", ""),
                        "Error: first\n\n  on a.tf\n*** is bad");
    assert_null(strstr(doc_text(fx->report, "detail", ""), "first"));
    assert_false(doc_flag(fx->report, "applied_nothing"));
}

static void a_long_error_is_cut_only_after_it_is_masked(void **state)
{
    struct job_fixture *fx = *state;

    job_fixture_run(fx, "printf 'Error: %04083d runs-token %0100d\\n' 0 0; exit 1", "errored",
                    "status 1");
    assert_contains(doc_text(fx->failure, "error", ""), "00 *** \n(The log has the rest.)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        job_test(variables_reach_the_client_and_no_process_of_the_sandbox),
        job_test(every_command_gets_the_variables_that_modules_may_depend_on),
        job_test(but_not_from_a_client_that_would_refuse_them),
        job_test(the_redacted_plan_lacks_a_secret_that_the_configuration_does_not_mark),
        job_test(the_log_masks_what_the_state_marks_wherever_it_is_cut),
        job_test(a_plans_report_waits_for_what_the_plan_marks),
        job_test(a_run_gets_the_authorities_and_no_key_from_their_file),
        job_test(the_plans_json_lacks_the_sensitive_variables_and_nothing_else),
        job_test(the_clients_first_error_is_kept_masked_and_out_of_the_detail),
        job_test(a_long_error_is_cut_only_after_it_is_masked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
