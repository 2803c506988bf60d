#include "agent/plan_json.h"

#include "tests/support/unit.h"

#define JSON(...) #__VA_ARGS__

static void assert_json(const json_t *actual, const char *expected)
{
    json_auto_t *parsed = plan_json_parse(span_of(expected));
    SCOPED(buf) wanted = {0};
    SCOPED(buf) got = {0};

    doc_dump(parsed, &wanted);
    doc_dump(actual, &got);
    assert_string_equal(buf_text(&got), buf_text(&wanted));
}

static json_t *redacted(const char *plan_text, const char *schemas_text)
{
    json_auto_t *plan = plan_json_parse(span_of(plan_text));
    json_auto_t *schemas = plan_json_parse(span_of(schemas_text));
    SCOPED(buf) text = {0};

    plan_json_add_redacted(plan, schemas, &(struct strings){0}, &text);
    return plan_json_parse(buf_span(&text));
}

/* clang-format off */
static void the_summary_counts_as_the_client_does(void **state)
{
    json_auto_t *plan = plan_json_parse(span_of(JSON({"resource_changes": [
        {"mode": "managed", "change": {"actions": ["create"], "after": ["\u0000", 99999999999999999999]}},
        {"mode": "managed", "change": {"actions": ["delete", "create"]}},
        {"mode": "managed", "change": {"actions": ["create", "delete"]}},
        {"mode": "managed", "change": {"actions": ["update"], "importing": {"id": "a"}}},
        {"mode": "managed", "change": {"actions": ["no-op"], "importing": {"id": "b"}}},
        {"mode": "managed", "change": {"actions": ["forget"]}},
        {"mode": "data", "change": {"actions": ["delete"]}}]})));
    json_auto_t *summary = plan_json_summary(plan);

    (void)state;
    assert_json(summary, JSON({"add": 3, "change": 1, "destroy": 2, "import": 2}));
    assert_null(plan_json_parse(SPAN("[]")));
}

static void the_redacted_form_has_only_changes_and_their_schemas(void **state)
{
    json_auto_t *got = redacted(
        JSON({"format_version": "1.2", "variables": {"v": 1}, "prior_state": {}, "configuration": {},
              "planned_values": {}, "resource_changes": [{"type": "used"}]}),
        JSON({"format_version": "1.0",
              "provider_schemas": {"p": {"resource_schemas": {"used": {}, "other": {}}}}}));

    (void)state;
    assert_json(got, JSON({"plan_format_version": "1.2", "resource_changes": [{"type": "used"}],
                           "provider_format_version": "1.0",
                           "provider_schemas": {"p": {"resource_schemas": {"used": {}}}}}));
}

static void sensitive_values_get_stand_ins_that_show_what_changed(void **state)
{
    json_auto_t *got = redacted(JSON({
        "resource_changes": [{"change": {
            "before": {"open": 0.1, "same": "s1", "deep": {"list": [7, true]}, "was": "s2"},
            "after": {"open": "b", "same": "s1", "deep": {"list": [8, true, "s3"]}, "was": "s2",
                      "new": ["c", "s4"]},
            "before_sensitive": {"same": true, "deep": true, "was": true},
            "after_sensitive": {"same": true, "deep": true, "new": [false, true]}}}],
        "output_changes": {"o": {"before": "s5", "after": {"k": "s6"}, "after_sensitive": true}}}),
        "{}");

    (void)state;
    assert_json(got, JSON({
        "resource_changes": [{"change": {
            "before": {"open": 0.1, "same": "(sensitive value)", "deep": {"list": [0, false]},
                       "was": "(sensitive value)"},
            "after": {"open": "b", "same": "(sensitive value)",
                      "deep": {"list": [1, false, "(changed sensitive value)"]},
                      "was": "(sensitive value)", "new": ["c", "(changed sensitive value)"]},
            "before_sensitive": {"same": true, "deep": true, "was": true},
            "after_sensitive": {"same": true, "deep": true, "new": [false, true]}}}],
        "output_changes": {"o": {"before": "(sensitive value)",
                                 "after": {"k": "(changed sensitive value)"},
                                 "after_sensitive": true}}}));
}
/* clang-format on */

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_summary_counts_as_the_client_does),
        cmocka_unit_test(the_redacted_form_has_only_changes_and_their_schemas),
        cmocka_unit_test(sensitive_values_get_stand_ins_that_show_what_changed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
