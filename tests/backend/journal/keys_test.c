#include "backend/journal/key_file.h"

#include "tests/support/unit.h"

/* Each id is the start of: printf 'tfledger key id' | openssl mac -digest SHA256 -macopt hexkey:KEY
 * HMAC */
#define KEY_A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define KEY_B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define ID_A "97e20ef255a7fd12"
#define ID_B "cfe6af798409d153"
#define A ID_A " " KEY_A
#define B ID_B " " KEY_B
#define BOM "\xef\xbb\xbf"

static void a_file_is_taken_as_people_save_it(void **state)
{
    static const char *const texts[] = {
        A "\n" B "\n",
        A "\r\n" B,
        A "\r" B "\r",
        BOM "# keys\n\n" A " # old\n  " ID_B "\t" KEY_B " \n\n",
        BOM A "\r\n" BOM B "\n",
        A "\n" B "\n" A "\n",
        A " authenticated\n" B "\tauthenticated# new",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        SCOPED(key_file) file = {0};
        struct error err;

        assert_int_equal(key_file_parse(span_of(texts[i]), &file, &err), ST_OK);
        assert_int_equal(file.count, 2);
        assert_string_equal(file.lines[1].id.text, ID_B);
    }
}

static void a_bad_file_is_named_by_line_without_its_keys(void **state)
{
    static const char *const cases[][2] = {
        {A "\r\n\r\n" KEY_B, "line 3 is not"},
        {A "0\n", "line 1 is not"},
        {A " authenticted", "line 1 is not"},
        {A " " B, "line 1 is not"},
        {"#\n" ID_A " " KEY_B, "line 2 has a key that does not match"},
        {"# nothing\n", "no key"},
    };
    struct key_file file = {0};
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(key_file_parse(span_of(cases[i][0]), &file, &err), ST_INVALID);
        assert_contains(err.message, cases[i][1]);
        assert_null(strstr(err.message, "aaaa"));
        assert_null(strstr(err.message, "bbbb"));
    }
    assert_int_equal(key_file_load(A, &file, &err), ST_INVALID);
    assert_null(strstr(err.message, "aaaa"));
    assert_null(file.lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_taken_as_people_save_it),
        cmocka_unit_test(a_bad_file_is_named_by_line_without_its_keys),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
