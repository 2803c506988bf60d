#include "base/doc.h"

#include "tests/support/unit.h"

static void only_one_object_without_repeats_parses(void **state)
{
    const char *wrong[] = {"", "[]", "1", "{} {}", "{\"a\":1,\"a\":1}", "{\"a\":\"\\u0000\"}"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_null(doc_parse(span_of(wrong[i])));
    }
}

static void getters_fall_back_on_another_type(void **state)
{
    json_auto_t *object = doc_parse(SPAN("{\"t\":\"x\",\"n\":7,\"r\":1.5,\"f\":true}"));

    (void)state;
    assert_string_equal(doc_text(object, "t", "none"), "x");
    assert_string_equal(doc_text(object, "n", "none"), "none");
    assert_string_equal(doc_text(NULL, "t", "none"), "none");
    assert_int_equal(doc_number(object, "n", 9), 7);
    assert_int_equal(doc_number(object, "r", 9), 9);
    assert_true(doc_flag(object, "f"));
    assert_false(doc_flag(object, "n"));
}

static void any_bytes_dump_as_one_valid_line(void **state)
{
    json_auto_t *from = doc_parse(SPAN("{\"list\": [1]}"));
    json_auto_t *object = json_object();
    SCOPED(buf) out = {0};

    (void)state;
    doc_set_text(object, "t", "\"\n\xff");
    doc_set_text(object, "unset", NULL);
    doc_set_number(object, "n", INT64_MAX);
    doc_set_flag(object, "f", false);
    doc_set_time(object, "at", 1);
    doc_copy_member(object, from, "list");
    doc_copy_member(object, from, "missing");
    json_array_clear(json_object_get(from, "list"));
    doc_dump(object, &out);
    assert_string_equal(buf_text(&out),
                        "{\"t\":\"\\\"\\n\xef\xbf\xbd\",\"n\":9223372036854775807,\"f\":false,"
                        "\"at\":\"1970-01-01T00:00:00.001Z\",\"list\":[1]}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_one_object_without_repeats_parses),
        cmocka_unit_test(getters_fall_back_on_another_type),
        cmocka_unit_test(any_bytes_dump_as_one_valid_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
