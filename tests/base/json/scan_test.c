#include <glob.h>

#include "backend/tfstate/summary.h"
#include "base/file.h"
#include "tests/support/scan_trace.h"
#include "tests/support/unit.h"

#define FFFD "\xef\xbf\xbd"

enum {
    DEEP = 12,
    STRIDE = 53 /* Long enough for the vector path to run between two cuts. */
};

/* Scans by both methods, with a cut at every byte, and expects one answer. */
static enum status scan_every_way(struct span text, size_t depth, struct buf *trace)
{
    enum status status = scan_trace(text, SCAN_UNCUT, SCAN_PLAIN, depth, trace);
    SCOPED(buf) again = {0};

    scan_trace(text, SCAN_UNCUT, SCAN_VECTOR, depth, &again);
    assert_true(buf_equals(&again, buf_span(trace)));
    scan_trace(text, (struct scan_cuts){1, 1}, SCAN_PLAIN, depth, &again);
    assert_true(buf_equals(&again, buf_span(trace)));
    for (size_t first = 0; first < STRIDE && first < text.len; first++) {
        scan_trace(text, (struct scan_cuts){first, STRIDE}, SCAN_VECTOR, depth, &again);
        assert_true(buf_equals(&again, buf_span(trace)));
    }
    return status;
}

static void expect(const char *text, size_t depth, const char *part)
{
    SCOPED(buf) trace = {0};

    scan_every_way(span_of(text), depth, &trace);
    assert_contains(buf_text(&trace), part);
}

static void samples_read_alike_wherever_they_are_cut(void **state)
{
    glob_t found;

    (void)state;
    assert_int_equal(glob("tests/samples/*.tfstate", 0, NULL, &found), 0);
    assert_int_equal(glob("tests/samples/*.json", GLOB_APPEND, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        SCOPED(buf) text = {0};
        SCOPED(buf) trace = {0};
        struct error err;

        assert_int_equal(file_read(found.gl_pathv[i], SIZE_MAX, &text, &err), ST_OK);
        assert_int_equal(scan_every_way(buf_span(&text), DEEP, &trace), ST_OK);
    }
    globfree(&found);
}

static void visitor_gets_places_keys_and_texts(void **state)
{
    const char *text = "{\"a\": [1.5, \"x\\n\", {\"b\":0}], \"c\":null} ";

    (void)state;
    expect(text, 2,
           "2.0 n 7-10 =1.5\n2.1 s 12-17 =x\n\n2.2 o 19-26 =\n1.0 a 6-27 1:a=\n"
           "1.1 0 33-37 29:c=null\n0.0 o 0-38 =\n");
    expect(text, 3, "3.0 n 24-25 20:b=0\n2.2 o");
    expect("[{\"k\":true},[false]]", 2, "1.0 o 1-11 =\n2.0 f 13-18 =false\n");
    expect("-12e+3", 0, "0.0 n 0-6 =-12e+3\n");
}

static bool enter_all_but_secrets(void *self, const struct scan_value *value)
{
    (void)self;
    return !scan_text_names(&value->key, "secret");
}

static void note_key(void *keys, const struct scan_value *value)
{
    buf_printf(keys, "%s,", value->key.data);
}

static void visitor_can_pass_over_a_value(void **state)
{
    SCOPED(buf) keys = {0};
    struct scan_visitor visitor = {enter_all_but_secrets, note_key, &keys, DEEP};
    struct scanner *scanner = scanner_new(visitor, DEEP, SCAN_VECTOR);
    struct error err;

    (void)state;
    scanner_add(scanner, SPAN("{\"secret\":{\"a\":{\"b\":1}},\"open\":{\"c\":2}}"));
    assert_int_equal(scanner_finish(scanner, &err), ST_OK);
    assert_string_equal(buf_text(&keys), "secret,c,open,,");
    scanner_free(scanner);
}

static void strings_decode_as_in_go(void **state)
{
    (void)state;
    expect("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\"", 0, "=\"\\/\b\f\n\r\t\n");
    expect("\"\\u0041\\u00E9\\u65e5\\ud83d\\ude42\"", 0, "=Aé日🙂\n");
    expect("\"\\ud83d\"", 0, "=" FFFD "\n");
    expect("\"\\ude42\\ud83d\\u0041\"", 0, "=" FFFD FFFD "A\n");
    expect("\"\\ud83d\\ud83d\\ude42\"", 0, "=" FFFD "🙂\n");
    expect("\"\xff-\xe6\x97-\xed\xa0\x80\x7f\"", 0,
           "=" FFFD "-" FFFD FFFD "-" FFFD FFFD FFFD "\x7f\n");
}

static void plain_runs_end_at_any_place_in_a_word(void **state)
{
    static const char plain[] = "abcdefghijklmnopq";

    (void)state;
    for (int len = 0; len < (int)sizeof(plain); len++) {
        SCOPED_FREE char *text = mem_printf("\"%.*s\\t%.*s\xff%s\"", len, plain, len, plain, plain);
        SCOPED_FREE char *told =
            mem_printf("=%.*s\t%.*s" FFFD "%s\n", len, plain, len, plain, plain);

        expect(text, 0, told);
    }
}

static void expect_repeats(const char *written, const char *decoded, size_t count, size_t kept)
{
    SCOPED(buf) string = {0};
    SCOPED(buf) told = {0};

    for (size_t i = 0; i < count; i++) {
        buf_add_text(&string, written);
        buf_add_text(&told, i < kept ? decoded : i == kept ? "..." : "");
    }
    SCOPED_FREE char *text = mem_printf("{\"%s\":\"%s\"}", string.data, string.data);
    SCOPED_FREE char *part = mem_printf("1:%s=%s\n", told.data, told.data);
    expect(text, 1, part);
}

static void long_texts_are_clipped_between_characters(void **state)
{
    (void)state;
    expect_repeats("a", "a", SCAN_TEXT_MAX, SCAN_TEXT_MAX);
    expect_repeats("a", "a", SCAN_TEXT_MAX + 1, SCAN_TEXT_MAX);
    expect_repeats("\\u0061", "a", SCAN_TEXT_MAX, SCAN_TEXT_MAX);
    expect_repeats("\\u0061", "a", SCAN_TEXT_MAX + 50, SCAN_TEXT_MAX);
    expect_repeats("日", "日", 400, SCAN_TEXT_MAX / 3);
}

static void faults_name_their_place(void **state)
{
    static const char *const cases[][2] = {
        {"", "is empty"},
        {" \r\n\t", "is empty"},
        {"{\"a\":1", "cut short after byte 6"},
        {"\"a\\u00", "cut short"},
        {"tru", "cut short"},
        {"-", "cut short"},
        {"{} {}", "nothing more after the document at byte 4"},
        {"[1,]", "a value at byte 4"},
        {"{\"a\":1,}", "a key in double quotes at byte 8"},
        {"{\"a\" 1}", "':' at byte 6"},
        {"[1}", "',' or ']' at byte 3"},
        {"{\"a\":1]", "',' or '}' at byte 7"},
        {"[01]", "',' or ']' at byte 3"},
        {"[1.]", "a digit at byte 4"},
        {"[1e+]", "a digit at byte 5"},
        {"[+1]", "a value at byte 2"},
        {"[NaN]", "a value at byte 2"},
        {"[nul]", "true, false or null at byte 5"},
        {"\"\\x\"", "at byte 3"},
        {"\"\\u12g4\"", "a hexadecimal digit at byte 6"},
        {"\"a\nb\"", "control character at byte 3"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect(cases[i][0], 1, "malformed: ");
        expect(cases[i][0], 1, cases[i][1]);
    }
}

static void each_byte_is_judged_alike_in_each_lane(void **state)
{
    SCOPED(buf) trace = {0};

    (void)state;
    for (int byte = 0; byte < 256; byte++) {
        bool space = byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
        bool text = byte >= ' ' && byte != '"' && byte != '\\';

        for (size_t i = 0; i < 2 * 18; i++) {
            enum scan_method method = i % 2 == 0 ? SCAN_VECTOR : SCAN_PLAIN;
            char spaced[] = "                                   {}";
            char quoted[] = "\"zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz\"";

            spaced[1 + i / 2] = quoted[1 + i / 2] = (char)byte;
            assert_int_equal(scan_trace((struct span){spaced, sizeof(spaced) - 1}, SCAN_UNCUT,
                                        method, 0, &trace),
                             space ? ST_OK : ST_REFUSED);
            assert_int_equal(scan_trace((struct span){quoted, sizeof(quoted) - 1}, SCAN_UNCUT,
                                        method, 0, &trace),
                             text ? ST_OK : ST_REFUSED);
        }
    }
}

static void depth_is_bounded_exactly(void **state)
{
    char text[2 * TFSTATE_DEPTH_DEFAULT + 3] = {0};

    (void)state;
    memset(text, '[', TFSTATE_DEPTH_DEFAULT + 1);
    memset(text + TFSTATE_DEPTH_DEFAULT + 1, ']', TFSTATE_DEPTH_DEFAULT + 1);
    expect(text, 1, "too_large: the JSON is nested more than 1000 deep at byte 1001");
    text[sizeof(text) - 2] = '\0';
    expect(text + 1, 1, "0.0 a 0-2000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_read_alike_wherever_they_are_cut),
        cmocka_unit_test(visitor_gets_places_keys_and_texts),
        cmocka_unit_test(visitor_can_pass_over_a_value),
        cmocka_unit_test(strings_decode_as_in_go),
        cmocka_unit_test(plain_runs_end_at_any_place_in_a_word),
        cmocka_unit_test(long_texts_are_clipped_between_characters),
        cmocka_unit_test(faults_name_their_place),
        cmocka_unit_test(each_byte_is_judged_alike_in_each_lane),
        cmocka_unit_test(depth_is_bounded_exactly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
