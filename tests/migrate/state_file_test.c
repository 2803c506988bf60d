#include "migrate/state_file.h"

#include <iconv.h>
#define ZLIB_CONST
#include <zlib.h>

#include "tests/support/unit.h"

#define BOM "\xef\xbb\xbf"
#define HEAD "{\"version\":4,\"serial\":3,\"lineage\":\"l\""
#define CLEAN HEAD ",\r\n\"outputs\":{\"a\":\"\xc3\xa9 \xe2\x82\xac \xf0\x9f\x8c\x8d secret\"}}\n"

static enum status parse(struct span bytes, struct content *content, struct error *err)
{
    SCOPED(buf) copy = {0};

    buf_add(&copy, bytes);
    return state_file_parse(&copy, content, err);
}

static void assert_gives(struct span bytes, struct span clean)
{
    SCOPED(content) content = {0};
    struct error err;

    assert_int_equal(parse(bytes, &content, &err), ST_OK);
    assert_true(content.body != NULL && sha256_equals(content.body->digest, sha256_of(clean)));
}

static void assert_named(struct span bytes, const char *part)
{
    SCOPED(content) content = {0};
    struct error err;

    assert_int_equal(parse(bytes, &content, &err), ST_REFUSED);
    assert_contains(err.message, part);
    assert_null(strstr(err.message, "secret"));
}

static void add_encoded(struct buf *out, const char *encoding, const char *text)
{
    iconv_t converter = iconv_open(encoding, "UTF-8");
    char *from = (char *)text;
    size_t left = strlen(text);
    size_t room = 4 * left;
    char *start = buf_reserve(out, room);
    char *to = start;

    assert_int_equal(iconv(converter, &from, &left, &to, &room), 0);
    buf_advance(out, (size_t)(to - start));
    iconv_close(converter);
}

static void add_gzip(struct buf *out, struct span bytes)
{
    uInt room = (uInt)bytes.len + 100;
    z_stream stream = {.next_in = (const Bytef *)bytes.data,
                       .avail_in = (uInt)bytes.len,
                       .next_out = (Bytef *)buf_reserve(out, room),
                       .avail_out = room};

    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, 0), Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    buf_advance(out, stream.total_out);
    deflateEnd(&stream);
}

static void every_encoding_gives_the_clean_bytes(void **state)
{
    static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};

    (void)state;
    for (size_t i = 0; i < 2 * COUNT_OF(encodings); i++) {
        SCOPED(buf) text = {0};
        SCOPED(buf) packed = {0};

        add_encoded(&text, encodings[i / 2], i % 2 == 0 ? CLEAN : BOM CLEAN);
        if (i > 0 && i % 2 == 0) {
            assert_named(buf_span(&text), "UTF-16 without a byte order mark");
            continue;
        }
        assert_gives(buf_span(&text), SPAN(CLEAN));
        add_gzip(&packed, span_slice(buf_span(&text), 0, 11));
        add_gzip(&packed, span_slice(buf_span(&text), 11, SIZE_MAX));
        assert_gives(buf_span(&packed), SPAN(CLEAN));
        assert_named(span_slice(buf_span(&packed), 0, packed.len - 1), "gzip, and is cut short");
        packed.data[packed.len - 6] ^= 1;
        assert_named(buf_span(&packed), "gzip, but is damaged");
    }
}

static void a_gzip_file_may_unpack_to_many_pieces(void **state)
{
    SCOPED(buf) text = {0};
    SCOPED(buf) packed = {0};

    (void)state;
    buf_printf(&text, "%s%*s", CLEAN, (int)(3 * 65536 - strlen(CLEAN)), "");
    add_gzip(&packed, buf_span(&text));
    assert_gives(buf_span(&packed), buf_span(&text));
}

static void wrong_files_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"", "empty"},
        {BOM " \r\n", "empty"},
        {HEAD ",\"outputs\":{\"a\":\"secret", "cut short"},
        {"{\"version\":3,\"terraform_version\":\"1.9.0\",\"backend\":{\"type\":\"s3\"}}",
         "backend settings"},
        {"{\"version\":3,\"serial\":1,\"lineage\":\"l\",\"backend\":{\"type\":\"s3\"},\"modules\":["
         "{\"path\":[\"root\"],\"resources\":{}}]}",
         "backend settings"},
        {"{\"format_version\":\"1.0\",\"values\":{\"a\":\"secret\"}}", "`show -json` output"},
        {"{\"format_version\":\"1.2\",\"planned_values\":{}}", "a plan"},
        {"PK\x03\x04secret", "plan file"},
        {"{\n<<<<<<< HEAD\n\"serial\":1\n=======\n\"serial\":2\n>>>>>>> main\n}", "merge conflict"},
        {"[command]/bin/terraform-bin state pull\n" CLEAN "::debug::exitcode: 0\n", "log lines"},
        {"12:00:01 {\n12:00:01 \"serial\": 1\n12:00:01 }\n", "log lines"},
        {CLEAN "::debug::exitcode: 0\n", "log lines"},
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
        {HEAD ",\"a\":\"caf\xe9 secret\"}", "not UTF-8"},
        {"{\"version\":\"4\",\"serial\":1}", "\"version\""},
        {"{\"version\":4}", "it is JSON, but not a state"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_named(span_of(cases[i][0]), cases[i][1]);
    }
    assert_named(SPAN("\xff\xfe{\0}"), "UTF-16");
    assert_named(SPAN("\xff\xfe{\0\0\xd8}\0"), "UTF-16");
    assert_named(SPAN("\xff\xfe\0\0{\0\0\0"), "UTF-32");
}

static bool are_same(const char *a, const char *b)
{
    SCOPED(content) first = {0};
    SCOPED(content) second = {0};
    struct error err;

    assert_int_equal(parse(span_of(a), &first, &err), ST_OK);
    assert_int_equal(parse(span_of(b), &second, &err), ST_OK);
    return state_file_same(&first, &second);
}

static void layout_does_not_make_another_state(void **state)
{
    (void)state;
    assert_true(
        are_same(HEAD ",\"a\":[\"<\",2]}",
                 "{ \"a\": [\"\\u003c\", 2],\r\n\"lineage\":\"l\",\"serial\":3,\"version\":4}"));
    assert_false(are_same(HEAD ",\"a\":[1,2]}", HEAD ",\"a\":[2,1]}"));
    assert_false(
        are_same(HEAD ",\"a\":100000000000000000001}", HEAD ",\"a\":100000000000000000002}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_encoding_gives_the_clean_bytes),
        cmocka_unit_test(a_gzip_file_may_unpack_to_many_pieces),
        cmocka_unit_test(wrong_files_are_named),
        cmocka_unit_test(layout_does_not_make_another_state),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
