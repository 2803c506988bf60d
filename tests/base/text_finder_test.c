#include "base/text_finder.h"

#include "base/doc.h"
#include "tests/support/unit.h"

/* The answer must be the same wherever the stream is cut. */
static bool finds(const char *text, const char *stream)
{
    struct text_finder *finder = text_finder_new(span_of(text));
    struct span bytes = span_of(stream);

    text_finder_add(finder, bytes);
    bool found = text_finder_has_found(finder);
    for (size_t size = 1; size < 9; size++) {
        text_finder_reset(finder);
        for (size_t at = 0; at < bytes.len; at += size) {
            text_finder_add(finder, span_slice(bytes, at, size));
        }
        assert_int_equal(text_finder_has_found(finder), found);
    }
    text_finder_free(finder);
    return found;
}

static void finds_a_text_however_often_json_has_escaped_it(void **state)
{
    static const char secret[] = "p\"a\\n<s>&/\t\xc3\xa9\xf0\x9f\x94\x91\\";
    static const size_t styles[] = {0, JSON_ENSURE_ASCII, JSON_ENSURE_ASCII | JSON_ESCAPE_SLASH};

    (void)state;
    for (size_t style = 0; style < COUNT_OF(styles); style++) {
        char *stream = mem_printf("C:\\dir %s end", secret);

        for (int depth = 0; depth < 6; depth++) {
            json_auto_t *outer = json_pack("{ss}", "value", stream);

            assert_true(finds(secret, stream));
            assert_false(finds("p\"a\\n<z>", stream));
            free(stream);
            char *dumped = json_dumps(outer, styles[style]);
            stream = mem_strdup(dumped);
            free(dumped);
        }
        free(stream);
    }
    assert_true(finds("a<b>&c", "\"a\\u003cb\\u003E\\u0026c\""));
    assert_true(finds("a<b>&c", "\\uZ\\u00\\\"a\\\\u003cb\\u005cu003e&c"));
    assert_false(finds("a<b>&c", "\"a\\u003cb\\u003E\\u0027c\""));
}

static void ignores_white_space_only_for_a_text_of_several_lines(void **state)
{
    (void)state;
    assert_true(finds("BEGIN\r\nabc\r\nEND", "\"key: |\\n  BEGIN\\n  abc\\n  END\\n\""));
    assert_true(finds("BEGIN\nabc\nEND", "BEGIN\\\\r\\\\nabc\\\\r\\\\nEND"));
    assert_false(finds("BEGIN\nabc\nEND", "BEGIN\\nabd\\nEND"));
    assert_false(finds("two words", "twowords"));
}

static void finds_a_text_across_its_own_steps(void **state)
{
    (void)state;
    for (int padding = 8175; padding < 8195; padding++) {
        SCOPED_FREE char *stream = mem_printf("%*sab\\u003ccd\\\\\\\"ef", padding, "");

        assert_true(finds("ab<cd\"ef", stream));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_a_text_however_often_json_has_escaped_it),
        cmocka_unit_test(ignores_white_space_only_for_a_text_of_several_lines),
        cmocka_unit_test(finds_a_text_across_its_own_steps),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
