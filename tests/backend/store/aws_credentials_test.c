/* One mock on loopback stands for STS, the container's agent and the instance's metadata. */
#include "backend/store/aws/credentials.h"

#include <pthread.h>
#include <sched.h>

#include "backend/store/s3/s3.h"
#include "base/http_client.h"
#include "base/text.h"
#include "base/units.h"
#include "tests/support/aws_env.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_s3.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

#define ROLES "/latest/meta-data/iam/security-credentials/"

enum {
    MINUTE_MS = 60000,
    THREADS = 8
};

struct fixture {
    char *folder;
    struct fake_clock time;
    struct mock_http *server;
    atomic_int issued;
    atomic_uint failure; /* If set, the status of every reply, with `failure_body`. */
    _Atomic(const char *) failure_body;
    atomic_bool hold;
    atomic_bool holding;

    struct aws_config config;
    struct aws_credentials *credentials;
    struct aws_keys keys;
    struct error err;
};

/* Keys named id-1, id-2 and so on, each good for an hour. */
static void issue(struct fixture *fx, bool as_xml, struct buf *out)
{
    int number = ++fx->issued;
    struct units_text expiry = units_time(fx->time.now_ms + 60 * MINUTE_MS);

    buf_printf(out,
               as_xml ? "<AssumeRoleWithWebIdentityResponse xmlns='urn:sts'>"
                        "<AssumeRoleWithWebIdentityResult><Credentials>"
                        "<AccessKeyId>id-%d</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
                        "<SessionToken>t</SessionToken><Expiration>%s</Expiration></Credentials>"
                        "</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
                      : "{\"AccessKeyId\":\"id-%d\",\"SecretAccessKey\":\"s\",\"Token\":\"t\","
                        "\"Expiration\":\"%s\"}",
               number, expiry.text);
}

static void serve(void *self, const struct mock_request *request, struct mock_reply *reply)
{
    struct fixture *fx = self;
    const char *pass = http_headers_find(&request->headers, "X-aws-ec2-metadata-token");
    const char *ttl = http_headers_find(&request->headers, "X-aws-ec2-metadata-token-ttl-seconds");

    while (fx->hold) {
        fx->holding = true;
        sched_yield();
    }
    if (fx->failure != 0) {
        mock_reply_set(reply, fx->failure, fx->failure_body);
    } else if (text_equals(request->method, "PUT") && ttl != NULL) {
        mock_reply_set(reply, 200, "pass");
    } else if (text_equals(request->path, ROLES) && text_equals(pass, "pass")) {
        mock_reply_set(reply, 200, "our-role\n");
    } else if (text_equals(request->path, "/container") || text_equals(request->method, "POST") ||
               (text_equals(request->path, ROLES "our-role") && text_equals(pass, "pass"))) {
        issue(fx, text_equals(request->method, "POST"), &reply->body);
    } else {
        reply->status = 401;
    }
}

static int setup(void **state)
{
    struct fixture *fx = mem_alloc(sizeof(*fx));

    fx->folder = scratch_new();
    fake_clock_init(&fx->time);
    fx->server = mock_http_start(serve, fx);
    aws_env_reset(NULL);
    *state = fx;
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fx = *state;

    fx->hold = false;
    mock_http_stop(fx->server);
    aws_credentials_free(fx->credentials);
    aws_config_release(&fx->config);
    aws_keys_release(&fx->keys);
    scratch_free(fx->folder);
    free(fx);
    return 0;
}

static void open_chain(struct fixture *fx)
{
    assert_int_equal(aws_config_load(&fx->config, &fx->err), ST_OK);
    assert_int_equal(aws_credentials_open(&fx->config, &fx->time.clock, &fx->credentials, &fx->err),
                     ST_OK);
    assert_int_equal(mock_http_connections(fx->server), 0);
}

static void use_container(struct fixture *fx)
{
    SCOPED_FREE char *url = mem_printf("%s/container", mock_http_url(fx->server));

    aws_env_set("AWS_CONTAINER_CREDENTIALS_FULL_URI", url);
}

static const char *id_after(struct fixture *fx, int64_t minutes)
{
    fx->time.now_ms += minutes * MINUTE_MS;
    if (aws_credentials_get(fx->credentials, &fx->keys, &fx->err) != ST_OK) {
        fail_msg("%s", fx->err.message);
    }
    return fx->keys.id;
}

static void expect_failure(struct fixture *fx, unsigned code, const char *body, enum status status,
                           const char *part)
{
    fx->failure = code;
    fx->failure_body = body;
    assert_int_equal(aws_credentials_get(fx->credentials, &fx->keys, &fx->err), status);
    assert_contains(fx->err.message, part);
    assert_null(strstr(fx->err.message, "hush"));
    fx->failure = 0;
}

static void shared_file_gives_a_long_token_and_is_read_again(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *text = mem_printf("[default]\naws_access_key_id=other\n[ops]\n"
                                        "aws_access_key_id = one\naws_secret_access_key = s=;#\n"
                                        "aws_session_token = %04000d==\n",
                                        0);

    aws_env_set("AWS_PROFILE", "ops");
    aws_env_set_file("AWS_CONFIG_FILE", fx->folder, "[profile ops]\naws_access_key_id=beaten\n");
    aws_env_set_file("AWS_SHARED_CREDENTIALS_FILE", fx->folder, text);
    open_chain(fx);
    assert_string_equal(id_after(fx, 0), "one");
    assert_string_equal(fx->keys.secret, "s=;#");
    assert_int_equal(strlen(fx->keys.token), 4002);
    aws_env_set_file("AWS_SHARED_CREDENTIALS_FILE", fx->folder, "[ops]\n");
    assert_string_equal(id_after(fx, 2), "one");
    aws_env_set_file("AWS_SHARED_CREDENTIALS_FILE", fx->folder,
                     "[ops]\naws_access_key_id=two\naws_secret_access_key=s");
    assert_string_equal(id_after(fx, 2), "two");
    assert_null(fx->keys.token);
}

static void web_identity_sends_the_current_token(void **state)
{
    struct fixture *fx = *state;

    aws_env_set("AWS_ENDPOINT_URL_STS", mock_http_url(fx->server));
    aws_env_set("AWS_ROLE_ARN", "arn:aws:iam::1:role/a");
    aws_env_set_file("AWS_WEB_IDENTITY_TOKEN_FILE", fx->folder, "hush");
    open_chain(fx);
    expect_failure(fx, 403,
                   "<ErrorResponse><Error><Code>AccessDenied</Code><Message>hush</Message></Error>"
                   "</ErrorResponse>",
                   ST_FAILED, "403 AccessDenied; check the token, the role and its trust policy");
    expect_failure(fx, 400, "<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>",
                   ST_UNAVAILABLE, "Throttling");
    expect_failure(fx, 200, "<hush", ST_FAILED, "no usable credentials");
    assert_string_equal(id_after(fx, 0), "id-1");
    assert_string_equal(fx->keys.token, "t");
    aws_env_set_file("AWS_WEB_IDENTITY_TOKEN_FILE", fx->folder, "new+token\n");
    assert_string_equal(id_after(fx, 56), "id-2");
    assert_string_equal(
        buf_text(&mock_http_last(fx->server)->body),
        "Action=AssumeRoleWithWebIdentity&RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fa"
        "&RoleSessionName=tfledger&Version=2011-06-15&WebIdentityToken=new%2Btoken");
}

static void container_is_shown_its_token(void **state)
{
    struct fixture *fx = *state;

    use_container(fx);
    aws_env_set("AWS_CONTAINER_AUTHORIZATION_TOKEN", "beaten");
    aws_env_set_file("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", fx->folder, "from-file\n");
    open_chain(fx);
    expect_failure(fx, 200, "{\"AccessKeyId\":\"hush\\r\\n\",\"SecretAccessKey\":\"s\"}", ST_FAILED,
                   "no usable credentials");
    assert_string_equal(id_after(fx, 0), "id-1");
    assert_string_equal(http_headers_find(&mock_http_last(fx->server)->headers, "Authorization"),
                        "from-file");
}

static void instance_is_asked_with_a_session_token(void **state)
{
    struct fixture *fx = *state;

    aws_env_set("AWS_EC2_METADATA_SERVICE_ENDPOINT", mock_http_url(fx->server));
    aws_env_set("AWS_EC2_METADATA_DISABLED", NULL);
    open_chain(fx);
    expect_failure(fx, 404, "", ST_FAILED, "attach a role");
    assert_int_equal(mock_http_requests(fx->server), 1);
    assert_string_equal(id_after(fx, 0), "id-1");
}

static void keys_are_renewed_early_and_outlast_a_failure(void **state)
{
    struct fixture *fx = *state;

    use_container(fx);
    open_chain(fx);
    assert_string_equal(id_after(fx, 0), "id-1");
    assert_string_equal(id_after(fx, 54), "id-1");
    assert_string_equal(id_after(fx, 2), "id-2");
    fx->failure = 503;
    assert_string_equal(id_after(fx, 56), "id-2");
    assert_string_equal(id_after(fx, 0), "id-2");
    assert_int_equal(mock_http_requests(fx->server), 3);
    fx->time.now_ms += 4 * MINUTE_MS;
    expect_failure(fx, 503, "", ST_UNAVAILABLE, "the container's agent");
    assert_string_equal(id_after(fx, 0), "id-3");
    aws_credentials_drop(fx->credentials, &(struct aws_keys){.id = "id-2", .token = "t"});
    assert_string_equal(id_after(fx, 0), "id-3");
}

/* Returns the id, to free, or NULL. */
static void *get_id(void *self)
{
    struct fixture *fx = self;
    SCOPED(aws_keys) keys = {0};
    struct error err;

    aws_credentials_get(fx->credentials, &keys, &err);
    return mem_strdup(keys.id);
}

static void expect_thread_got(pthread_t thread, const char *expected)
{
    SCOPED_FREE void *id = NULL;

    pthread_join(thread, &id);
    assert_string_equal(span_of(id).data, expected);
}

static void one_thread_renews_and_holds_up_nobody(void **state)
{
    struct fixture *fx = *state;
    pthread_t threads[THREADS];

    use_container(fx);
    open_chain(fx);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, get_id, fx), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        expect_thread_got(threads[i], "id-1");
    }
    fx->time.now_ms += 56 * MINUTE_MS;
    fx->hold = true;
    assert_int_equal(pthread_create(&threads[0], NULL, get_id, fx), 0);
    while (!fx->holding) {
        sched_yield();
    }
    assert_string_equal(id_after(fx, 0), "id-1");
    fx->hold = false;
    expect_thread_got(threads[0], "id-2");
    assert_int_equal(fx->issued, 2);
}

static void store_takes_new_keys_when_told_that_they_expired(void **state)
{
    struct fixture *fx = *state;
    struct fake_s3 *s3 = fake_s3_start(&fx->time.clock);
    struct s3_options options = {.clock = &fx->time.clock};
    struct store *store = NULL;

    aws_env_reset(mock_http_url(fake_s3_http(s3)));
    use_container(fx);
    assert_int_equal(store_s3_open("s3://tfstate", &options, &store, &fx->err), ST_OK);
    fake_s3_inject(s3, (struct fake_s3_fault){.status = 400, .code = "ExpiredToken"});
    assert_int_equal(store_create(store, "k", SPAN("x"), &fx->err), ST_UNAVAILABLE);
    assert_int_equal(store_create(store, "k", SPAN("x"), &fx->err), ST_OK);
    assert_contains(http_headers_find(&mock_http_last(fake_s3_http(s3))->headers, "Authorization"),
                    "Credential=id-2/");
    store_free(store);
    fake_s3_stop(s3);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)
    const struct CMUnitTest tests[] = {
        TEST(shared_file_gives_a_long_token_and_is_read_again),
        TEST(web_identity_sends_the_current_token),
        TEST(container_is_shown_its_token),
        TEST(instance_is_asked_with_a_session_token),
        TEST(keys_are_renewed_early_and_outlast_a_failure),
        TEST(one_thread_renews_and_holds_up_nobody),
        TEST(store_takes_new_keys_when_told_that_they_expired),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
