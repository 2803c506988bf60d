/* The signatures are those that AWS publishes in "Signature Calculations for the Authorization
 * Header", in the S3 API reference, with its example keys. */
#include "backend/store/aws/sigv4.h"

#include "base/digest.h"
#include "base/http_client.h"
#include "tests/support/unit.h"

struct example {
    const char *method;
    const char *path;
    struct sigv4_parameter query[2];
    const char *headers[2];
    const char *body;
    const char *token;
};

static char *authorization_for(const struct example *example)
{
    struct sha256_hex payload = sha256_to_hex(sha256_of(span_of(example->body)));
    SCOPED(aws_keys) keys = {0};
    SCOPED(strings) headers = {0};
    SCOPED(buf) query = {0};

    aws_keys_set(&keys, "AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
                 example->token, 0);
    http_headers_add(&headers, "x-amz-content-sha256", payload.text);
    http_headers_add(&headers, "Host", "examplebucket.s3.amazonaws.com");
    for (size_t i = 0; i < COUNT_OF(example->headers) && example->headers[i] != NULL; i++) {
        strings_add(&headers, span_of(example->headers[i]));
    }
    sigv4_add_query(&query, example->query, COUNT_OF(example->query));
    sigv4_sign(&(struct sigv4_request){example->method, example->path, buf_text(&query),
                                       payload.text, "us-east-1", "s3", INT64_C(1369353600000)},
               &keys, &headers);
    assert_string_equal(http_headers_find(&headers, "x-amz-date"), "20130524T000000Z");
    return mem_strdup(http_headers_find(&headers, "Authorization"));
}

static void expect(struct example example, const char *part)
{
    SCOPED_FREE char *authorization = authorization_for(&example);

    assert_contains(authorization, part);
}

static void signs_the_published_examples(void **state)
{
    (void)state;
    expect((struct example){"GET", "/test.txt", .headers = {"Range: bytes=0-9"}},
           "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
           "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
           "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    expect((struct example){"PUT", "/test%24file.text", .body = "Welcome to Amazon S3.",
                            .headers = {"x-amz-storage-class: REDUCED_REDUNDANCY",
                                        "Date:  Fri, 24   May 2013 00:00:00 GMT "}},
           "=98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
    expect((struct example){"GET", "/", .query = {{"lifecycle", ""}}},
           "=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
    expect((struct example){"GET", "/", .query = {{"prefix", "J"}, {"max-keys", "2"}}},
           "=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

static void name_sorts_before_those_that_start_with_it(void **state)
{
    const struct sigv4_parameter parameters[] = {{"a-b", "x y+/"}, {"gone", NULL}, {"a", "é"}};
    SCOPED(buf) query = {0};

    (void)state;
    expect((struct example){"PUT", "/", .headers = {"A-B: 1", "A: 2"}, .token = "session"},
           "SignedHeaders=a;a-b;host;x-amz-content-sha256;x-amz-date;x-amz-security-token,");
    sigv4_add_query(&query, parameters, COUNT_OF(parameters));
    assert_string_equal(buf_text(&query), "a=%C3%A9&a-b=x%20y%2B%2F");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signs_the_published_examples),
        cmocka_unit_test(name_sorts_before_those_that_start_with_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
