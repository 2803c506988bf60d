#include "base/text.h"

#include "tests/support/unit.h"

#define assert_adds(expected, function, ...)                                                       \
    do {                                                                                           \
        SCOPED(buf) out_ = {0};                                                                    \
        function(&out_, __VA_ARGS__);                                                              \
        assert_string_equal(buf_text(&out_), expected);                                            \
    } while (0)

static void plain_text_is_strict_utf8(void **state)
{
    const char *wrong[] = {"\x80",
                           "\xc0\xaf",
                           "\xe0\x9f\xbf",
                           "\xed\xa0\x80",
                           "\xf4\x90\x80\x80",
                           "\xf8\x90\x80\x80",
                           "\xe6\x97",
                           "\xc3(",
                           "\n",
                           "\x7f",
                           "\xc2\x9b"};

    (void)state;
    assert_true(text_is_plain(SPAN("a é日🙂\xf4\x8f\xbf\xbf")));
    assert_false(text_is_plain(SPAN("a\0b")));
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(text_is_plain(span_of(wrong[i])));
    }
}

static void copy_never_cuts_a_character(void **state)
{
    char to[6];

    (void)state;
    text_copy(to, sizeof(to), "abcde");
    assert_string_equal(to, "abcde");
    text_copy(to, sizeof(to), "ab🙂");
    assert_string_equal(to, "ab");
    text_copy(to, sizeof(to), "a🙂b");
    assert_string_equal(to, "a🙂");
    text_copy(to, sizeof(to), NULL);
    assert_string_equal(to, "");
}

static void null_equals_nothing(void **state)
{
    (void)state;
    assert_true(text_equals("a", "a"));
    assert_false(text_equals("a", NULL));
    assert_false(text_equals(NULL, NULL));
}

static void numbers_are_digits_within_a_bound(void **state)
{
    const char *wrong[] = {"", "-1", "+1", " 1", "1 ", "1x", "9223372036854775808"};
    int64_t number = 0;

    (void)state;
    assert_true(text_to_number(SPAN("9223372036854775807"), INT64_MAX, &number));
    assert_int_equal(number, INT64_MAX);
    assert_true(text_to_number(SPAN("0255"), 255, &number));
    assert_false(text_to_number(SPAN("256"), 255, &number));
    assert_false(text_to_number(SPAN("7"), 5, &number));
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(text_to_number(span_of(wrong[i]), INT64_MAX, &number));
    }
    assert_int_equal(number, 255);
}

static void text_is_made_safe_for_its_place(void **state)
{
    /* NOLINTNEXTLINE(misc-misleading-bidirectional): the override is what is tested. */
    struct span hostile = SPAN("\x1b[2J\né\xff\xe2\x80\xae");

    (void)state;
    assert_adds("\\x1b[2J\\x0aé\\xff\\u202e", text_add_printable, hostile);
    assert_adds("a\xef\xbf\xbd\xef\xbf\xbdé", text_add_valid, SPAN("a\0\xffé"));
    assert_adds("team/a-1.x", text_add_shell_word, "team/a-1.x");
    assert_adds("''", text_add_shell_word, "");
    assert_adds("'it'\\''s $HOME'", text_add_shell_word, "it's $HOME");
    assert_adds("'~'", text_add_shell_word, "~");
}

static void urls_are_encoded_and_decoded(void **state)
{
    const char *wrong[] = {"%", "%4", "%4g", "%00", "%-1"};
    SCOPED(buf) out = {0};

    (void)state;
    assert_adds("a/%20%2B%25%C3%A9~%00", text_add_url_encoded, SPAN("a/ +%é~\0"), "/");
    assert_adds("a/+é%2F", text_add_url_decoded, SPAN("a%2f+%C3%A9%252F"));
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(text_add_url_decoded(&out, span_of(wrong[i])));
    }
}

static void hex_has_an_exact_length(void **state)
{
    unsigned char bytes[2];
    char hex[5];

    (void)state;
    assert_true(text_to_bytes_hex(SPAN("0aFf"), bytes, 2));
    text_from_bytes_hex(hex, bytes, 2);
    assert_string_equal(hex, "0aff");
    assert_false(text_to_bytes_hex(SPAN("0af"), bytes, 2));
    assert_false(text_to_bytes_hex(SPAN("0afg"), bytes, 2));
}

static void base64_is_strict(void **state)
{
    const char *pairs[][2] = {{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo", "Zm9v"}};
    const char *wrong[] = {"Zg", "Z===", "====", "Zg==Zg==", " Zg=", "Zm\n8", "-_-_"};
    SCOPED(buf) out = {0};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        assert_adds(pairs[i][1], text_add_base64, span_of(pairs[i][0]));
        assert_adds(pairs[i][0], text_add_base64_decoded, span_of(pairs[i][1]));
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(text_add_base64_decoded(&out, span_of(wrong[i])));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_text_is_strict_utf8),
        cmocka_unit_test(copy_never_cuts_a_character),
        cmocka_unit_test(null_equals_nothing),
        cmocka_unit_test(numbers_are_digits_within_a_bound),
        cmocka_unit_test(text_is_made_safe_for_its_place),
        cmocka_unit_test(urls_are_encoded_and_decoded),
        cmocka_unit_test(hex_has_an_exact_length),
        cmocka_unit_test(base64_is_strict),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
