#include "backend/cloud/state/envelope.h"

#include <string.h>

#include "tests/support/states.h"
#include "tests/support/unit.h"

#define UPLOAD(attributes) "{'data':{'attributes':{" attributes "}}}"
/* Of "hi???>>>", which is aGk/Pz8+Pj4= in base64. */
#define MD5 "'md5':'f6c0441f00ba76e9209b4574e5f552ab'"

static void add_to(void *out, struct span bytes)
{
    buf_add(out, bytes);
}

static enum status read_in_pieces(const char *text, size_t piece, struct buf *out,
                                  struct envelope_facts *facts, struct error *err)
{
    SCOPED_FREE char *json = states_json(text);
    struct envelope *envelope = envelope_new(add_to, out);

    for (size_t at = 0; at < strlen(json); at += piece) {
        envelope_add(envelope, span_slice(span_of(json), at, piece));
    }
    enum status status = envelope_finish(envelope, facts, err);
    envelope_free(envelope);
    return status;
}

static void only_the_state_comes_out_wherever_the_text_is_cut(void **state)
{
    static const char *const uploads[] = {
        UPLOAD(MD5 ",'force':true,'state':'aGk/Pz8+Pj4='"),
        UPLOAD("'json-state':'c2VjcmV0','state' : 'aGk\\/Pz8\\u002bPj4\\u003d','force':true," MD5),
        "{'state':'eA==','meta':{'attributes':{'state':'eA=='}},'data':{'state':'eA==',"
        "'attributes':{'x':{'state':'eA=='},'force':true,'st\\u0061te':'aGk/Pz8+Pj4='," MD5 "}}}",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(uploads); i++) {
        for (size_t piece = 1; piece <= strlen(uploads[i]); piece++) {
            SCOPED(buf) out = {0};
            struct envelope_facts facts;
            struct error err;

            assert_int_equal(read_in_pieces(uploads[i], piece, &out, &facts, &err), ST_OK);
            assert_string_equal(buf_text(&out), "hi??\?>>>");
            assert_true(facts.has_state && facts.force);
        }
    }
}

static void a_missing_null_or_empty_state_is_none(void **state)
{
    static const char *const uploads[] = {UPLOAD(MD5), UPLOAD("'state':null"),
                                          UPLOAD("'state':''")};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(uploads); i++) {
        SCOPED(buf) out = {0};
        struct envelope_facts facts = {true, true};
        struct error err;

        assert_int_equal(read_in_pieces(uploads[i], 7, &out, &facts, &err), ST_OK);
        assert_false(facts.has_state || facts.force);
    }
}

static void a_flaw_is_named_and_nothing_is_quoted(void **state)
{
    static const char *const cases[][2] = {
        {UPLOAD(MD5 ",'state':'c2VjcmV0'"), "does not match"},
        {UPLOAD("'state':'c2VjcmV0'"), "`md5` is missing"},
        {UPLOAD("'md5':'c2VjcmV0'"), "hexadecimal"},
        {UPLOAD("'force':'c2VjcmV0'"), "true or false"},
        {UPLOAD(MD5 ",'state':'c2VjcmV0a'"), "not base64"},
        {UPLOAD(MD5 ",'state':'eA==c2VjcmV0'"), "not base64"},
        {UPLOAD(MD5 ",'state':'c2VjcmV0\\n!!!'"), "not base64"},
        {UPLOAD(MD5 ",'state':{'c2VjcmV0':1}"), "not base64"},
        {UPLOAD(MD5 ",'state':'aGk/','state':'Pz8+Pj4='"), "twice"},
        {"{'data':{'attributes':{'json-state':'c2VjcmV0", "cut short"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t piece = 1; piece <= 1000; piece *= 10) {
            SCOPED(buf) out = {0};
            struct envelope_facts facts;
            struct error err;

            assert_int_equal(read_in_pieces(cases[i][0], piece, &out, &facts, &err), ST_REFUSED);
            assert_non_null(strstr(err.message, cases[i][1]));
            assert_null(strstr(err.message, "c2VjcmV0"));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_state_comes_out_wherever_the_text_is_cut),
        cmocka_unit_test(a_missing_null_or_empty_state_is_none),
        cmocka_unit_test(a_flaw_is_named_and_nothing_is_quoted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
