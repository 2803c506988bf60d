#include "base/codec.h"

#include "tests/support/unit.h"

#define INNER_FIELDS(X) X(text, id) X(number, count)
CODEC_DECLARE(inner, INNER_FIELDS)
CODEC_DEFINE(inner, INNER_FIELDS)

#define OUTER_FIELDS(X)                                                                            \
    X(text_or_null, note)                                                                          \
    X(number_or_zero, from)                                                                        \
    X(number_or_none, base) X(boolean, on) X(flag, rare) X(json, list) X(inner, inner)
CODEC_DECLARE(outer, OUTER_FIELDS)
CODEC_DEFINE(outer, OUTER_FIELDS)

static void assert_encodes_as(const struct outer *outer, const char *text)
{
    json_auto_t *encoded = outer_encode(outer);
    SCOPED(buf) dumped = {0};

    doc_dump(encoded, &dumped);
    assert_string_equal(buf_text(&dumped), text);
}

static void a_blank_record_has_only_what_is_always_written(void **state)
{
    struct outer outer = outer_decode(NULL);

    (void)state;
    assert_null(outer.note);
    assert_int_equal(outer.base, NUMBER_NONE);
    assert_string_equal(outer.inner.id, "");
    assert_encodes_as(&outer, "{\"on\":false}");
    outer.base = 0;
    outer.inner.id = "x";
    assert_encodes_as(&outer, "{\"base\":0,\"on\":false,\"inner\":{\"id\":\"x\",\"count\":0}}");
}

static void an_edit_keeps_unknown_members_and_leaves_the_source_alone(void **state)
{
    json_auto_t *json =
        doc_parse(SPAN("{\"later\":1,\"note\":\"n\",\"from\":2,\"on\":true,\"list\":[3],"
                       "\"inner\":{\"id\":\"i\",\"count\":4,\"later\":5}}"));
    struct outer outer = outer_decode(json);

    (void)state;
    outer.note = NULL;
    outer.inner.count++;
    assert_encodes_as(&outer, "{\"later\":1,\"from\":2,\"on\":true,\"list\":[3],"
                              "\"inner\":{\"id\":\"i\",\"count\":5,\"later\":5}}");
    assert_string_equal(outer_decode(json).note, "n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blank_record_has_only_what_is_always_written),
        cmocka_unit_test(an_edit_keeps_unknown_members_and_leaves_the_source_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
