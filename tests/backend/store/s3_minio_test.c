/* What the contract suite leaves out, against a real MinIO over HTTPS. */
#include "backend/store/aws/xml.h"
#include "backend/store/s3/client.h"
#include "base/digest.h"
#include "tests/support/aws_env.h"
#include "tests/support/fake_clock.h"
#include "tests/support/service.h"
#include "tests/support/unit.h"

struct fixture {
    struct service *minio;
    struct s3_options options;
    struct error err;
};

static int start(void **state)
{
    struct fixture *fx = mem_alloc(sizeof(*fx));

    /* The key is 32 zero bytes. */
    setenv("MINIO_KMS_SECRET_KEY", "test-key:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=", 1);
    fx->minio = service_new("minio");
    service_add_certificate(fx->minio);
    service_start(fx->minio, NULL);
    *state = fx;
    return 0;
}

static int stop(void **state)
{
    struct fixture *fx = *state;

    service_free(fx->minio);
    free(fx);
    return 0;
}

static int setup(void **state)
{
    struct fixture *fx = *state;

    aws_env_reset(NULL);
    service_export(fx->minio);
    fx->options = (struct s3_options){0};
    return 0;
}

static struct store *open_store(struct fixture *fx, const char *url)
{
    struct store *store = NULL;

    assert_int_equal(store_s3_open(url, &fx->options, &store, &fx->err), ST_OK);
    return store;
}

/* Creates the object, reads it back and replaces it. */
static enum status use(struct fixture *fx, const char *url, const char *key)
{
    struct store *store = open_store(fx, url);
    SCOPED(store_object) got = {0};
    enum status status = store_create(store, key, SPAN("body"), &fx->err);

    if (status == ST_OK) {
        assert_int_equal(store_get(store, key, STORE_WHOLE, &got, &fx->err), ST_OK);
        assert_string_equal(buf_text(&got.bytes), "body");
        assert_int_equal(store_replace(store, key, got.tag, SPAN("next"), &fx->err), ST_OK);
    }
    store_free(store);
    return status;
}

static void expect_failure(struct fixture *fx, const char *url, const char *part)
{
    struct store *store = open_store(fx, url);
    SCOPED(store_object) got = {0};

    assert_int_equal(store_get(store, "none", STORE_WHOLE, &got, &fx->err), ST_FAILED);
    assert_contains(fx->err.message, part);
    store_free(store);
    assert_int_equal(use(fx, url, "none"), ST_FAILED);
    assert_contains(fx->err.message, part);
}

static void send_raw(struct fixture *fx, struct s3_request request, struct s3_reply *reply)
{
    struct s3_client *client = NULL;

    request.permission = "";
    assert_int_equal(s3_client_open("tfstate", &fx->options, &client, &fx->err), ST_OK);
    if (s3_client_send(client, &request, reply, &fx->err) != ST_OK) {
        fail_msg("%s", fx->err.message);
    }
    s3_client_free(client);
}

static void wrong_set_up_is_named(void **state)
{
    struct fixture *fx = *state;
    struct fake_clock late;

    expect_failure(fx, "s3://missing", "the bucket does not exist");
    fake_clock_init(&late);
    late.now_ms = clock_wall_ms(&system_clock) - 3 * 3600 * 1000;
    fx->options.clock = &late.clock;
    expect_failure(fx, "s3://tfstate", "behind the store's");
    fx->options.clock = NULL;
    aws_env_set("AWS_SECRET_ACCESS_KEY", "wrong-secret");
    expect_failure(fx, "s3://tfstate", "does not accept the credentials");
    aws_env_set("AWS_CA_BUNDLE", NULL);
    expect_failure(fx, "s3://tfstate", "certificate is not trusted");
}

/* Swaps the root's keys for a session that may do no more than docs/reference/stores.md asks for.
 */
static void assume_role(struct fixture *fx)
{
    static const struct sigv4_parameter fields[] = {
        {"Action", "AssumeRole"},
        {"Version", "2011-06-15"},
        {"Policy", "{\"Version\":\"2012-10-17\",\"Statement\":["
                   "{\"Effect\":\"Allow\",\"Action\":[\"s3:GetObject\",\"s3:PutObject\"],"
                   "\"Resource\":[\"arn:aws:s3:::tfstate/ours/*\"]},"
                   "{\"Effect\":\"Allow\",\"Action\":[\"s3:ListBucket\"],"
                   "\"Resource\":[\"arn:aws:s3:::tfstate\"]}]}"},
    };
    const char *endpoint = getenv("AWS_ENDPOINT_URL");
    struct aws_keys root = {getenv("AWS_ACCESS_KEY_ID"), .secret = getenv("AWS_SECRET_ACCESS_KEY")};
    struct http_client *http =
        http_client_new(&(struct http_client_options){.ca_file = getenv("AWS_CA_BUNDLE")});
    SCOPED_FREE char *host = mem_printf("127.0.0.1:%d", service_port(fx->minio));
    SCOPED(strings) headers = {0};
    SCOPED(buf) form = {0};
    SCOPED(http_answer) answer = {0};
    SCOPED(xml) reply = {0};

    sigv4_add_query(&form, fields, COUNT_OF(fields));
    http_headers_add(&headers, "Host", host);
    http_headers_add(&headers, "Content-Type", "application/x-www-form-urlencoded");
    sigv4_sign(&(struct sigv4_request){"POST", "/", "",
                                       sha256_to_hex(sha256_of(buf_span(&form))).text, "us-east-1",
                                       "sts", clock_wall_ms(&system_clock)},
               &root, &headers);
    struct http_call call = {"POST", endpoint, &headers, .body = buf_span(&form)};
    assert_int_equal(http_client_call(http, &call, &answer, &fx->err), ST_OK);
    http_client_free(http);
    assert_true(xml_parse(buf_span(&answer.body), "AssumeRoleResponse", &reply));
    const struct xml *keys = xml_child(xml_child(&reply, "AssumeRoleResult"), "Credentials");
    aws_env_set("AWS_ACCESS_KEY_ID", xml_text(keys, "AccessKeyId"));
    aws_env_set("AWS_SECRET_ACCESS_KEY", xml_text(keys, "SecretAccessKey"));
    aws_env_set("AWS_SESSION_TOKEN", xml_text(keys, "SessionToken"));
}

static void expect_findings(struct fixture *fx, enum finding_level lifecycle,
                            enum finding_level versioning)
{
    struct store *store = open_store(fx, "s3://tfstate/ours");
    SCOPED(findings) findings = {0};

    store_inspect(store, &findings);
    store_free(store);
    assert_int_equal(findings.count, 3);
    assert_int_equal(findings.items[0].level, lifecycle);
    assert_int_equal(findings.items[1].level, versioning);
}

static void session_with_the_least_rights_works(void **state)
{
    struct fixture *fx = *state;

    assume_role(fx);
    assert_int_equal(use(fx, "s3://tfstate/ours", "session"), ST_OK);
    expect_failure(fx, "s3://tfstate/theirs", "access is denied");
    expect_findings(fx, FINDING_UNKNOWN, FINDING_UNKNOWN);
    aws_env_set("AWS_SESSION_TOKEN", NULL);
    expect_failure(fx, "s3://tfstate/ours", "does not accept the credentials");
}

static void server_encrypts_when_asked(void **state)
{
    struct fixture *fx = *state;
    const struct s3_options kinds[] = {{.sse = "AES256"},
                                       {.sse = "aws:kms", .sse_kms_key_id = "test-key"}};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        SCOPED(s3_reply) reply = {0};

        fx->options = kinds[i];
        assert_int_equal(use(fx, "s3://tfstate", kinds[i].sse), ST_OK);
        send_raw(fx, (struct s3_request){"GET", .key = kinds[i].sse}, &reply);
        assert_string_equal(http_answer_header(&reply.http, "x-amz-server-side-encryption"),
                            kinds[i].sse);
    }
}

static void configure(struct fixture *fx, const char *setting, const char *document)
{
    struct sigv4_parameter query = {setting, ""};
    SCOPED(s3_reply) reply = {0};

    send_raw(fx, (struct s3_request){"PUT", NULL, &query, 1, .body = span_of(document)}, &reply);
}

static void inspection_reads_the_real_settings(void **state)
{
    struct fixture *fx = *state;

    expect_findings(fx, FINDING_OK, FINDING_OK);
    configure(fx, "versioning",
              "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>");
    configure(fx, "lifecycle",
              "<LifecycleConfiguration><Rule><ID>old</ID><Status>Enabled</Status><Filter>"
              "<Prefix>ours/</Prefix></Filter><Expiration><Days>30</Days></Expiration></Rule>"
              "</LifecycleConfiguration>");
    expect_findings(fx, FINDING_FAILURE, FINDING_WARNING);
    assert_int_equal(use(fx, "s3://tfstate", "versioned"), ST_OK);
    assert_int_equal(use(fx, "s3://tfstate", "versioned"), ST_EXISTS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(wrong_set_up_is_named, setup),
        cmocka_unit_test_setup(session_with_the_least_rights_works, setup),
        cmocka_unit_test_setup(server_encrypts_when_asked, setup),
        cmocka_unit_test_setup(inspection_reads_the_real_settings, setup),
    };

    service_require("minio");
    return cmocka_run_group_tests(tests, start, stop);
}
