#include "backend/monitor/drop_watch.h"
#include "backend/monitor/webhooks.h"

#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/monitor/sender.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/support/mock_http.h"
#include "tests/support/sections.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define SECRET "a-secret-of-some-length"
#define VALUE "marker-value"
#define S "/v1/states/app/-"

#define await(condition)                                                                           \
    for (struct backoff patience = backoff_start(&system_clock, 60000); !(condition);)             \
    assert_true(backoff_pause(&patience))

struct fixture {
    struct site *site;
    struct mock_http *mock;
    struct settings settings;
    struct webhooks *webhooks;
    struct observer *observer;
    struct drop_watch *drop_watch;
    struct log log;
    char *logged;
    size_t logged_len;

    pthread_mutex_t mutex;
    unsigned failures; /* How many requests get `failure`. */
    unsigned failure;
    struct strings bodies;
    struct strings ids;
};

static void receive(void *self, const struct mock_request *request, struct mock_reply *reply)
{
    struct fixture *fx = self;

    if (text_equals(request->path, "/silent")) {
        reply->fault = MOCK_SILENCE;
        return;
    }
    pthread_mutex_lock(&fx->mutex);
    strings_add(&fx->bodies, buf_span(&request->body));
    strings_add(&fx->ids, span_of(http_headers_find(&request->headers, "Tfledger-Delivery")));
    if (fx->failures > 0) {
        fx->failures--;
        reply->status = fx->failure;
    }
    pthread_mutex_unlock(&fx->mutex);
}

static size_t received(struct fixture *fx)
{
    pthread_mutex_lock(&fx->mutex);
    size_t count = fx->bodies.count;
    pthread_mutex_unlock(&fx->mutex);
    return count;
}

static int setup(void **state)
{
    struct fixture *fx = mem_alloc(sizeof(*fx));
    void *site = NULL;

    site_setup(&site);
    fx->site = site;
    pthread_mutex_init(&fx->mutex, NULL);
    fx->mock = mock_http_start(receive, fx);
    fx->log = (struct log){open_memstream(&fx->logged, &fx->logged_len), false, &system_clock};
    *state = fx;
    return 0;
}

static void stop(struct fixture *fx)
{
    drop_watch_free(fx->drop_watch);
    fx->drop_watch = NULL;
    observer_free(fx->observer);
    webhooks_free(fx->webhooks);
    fx->observer = NULL;
    fx->webhooks = NULL;
    fflush(fx->log.stream);
}

static int teardown(void **state)
{
    struct fixture *fx = *state;
    void *site = fx->site;

    stop(fx);
    mock_http_stop(fx->mock);
    site_teardown(&site);
    settings_release(&fx->settings);
    fclose(fx->log.stream);
    free(fx->logged);
    strings_release(&fx->bodies);
    strings_release(&fx->ids);
    free(fx);
    return 0;
}

/* `more` follows the receiver's own section. */
static void start(struct fixture *fx, const char *more)
{
    SCOPED_FREE char *text = mem_printf("[webhook main]\nurl = %s/hook\nsecret = " SECRET "\n%s",
                                        mock_http_url(fx->mock), more);
    struct error err;

    sections_load(&fx->settings, text);
    assert_int_equal(webhooks_new(&fx->settings, &fx->log, &fx->webhooks, &err), ST_OK);
    fx->observer = ledger_observe(fx->site->node.ledger, webhooks_tell_commit, fx->webhooks);
    fx->drop_watch = drop_watch_new(&(struct drop_watch_options){
        fx->site->node.ledger, fx->site->node.index, NULL, fx->webhooks, 10});
}

/* Stops once that many have come, and asserts that no more do. */
static void expect(struct fixture *fx, size_t count)
{
    await(received(fx) >= count);
    stop(fx);
    assert_int_equal(received(fx), count);
}

static void write_resources(struct site *site, const char *target, int serial, int count)
{
    SCOPED(buf) state = {0};

    buf_printf(&state,
               "{\"version\":4,\"serial\":%d,\"resources\":[{\"mode\":\"managed\",\"instances\":[",
               serial);
    for (int i = 0; i < count; i++) {
        buf_printf(&state, "%s{\"attributes\":{\"id\":\"" VALUE "\"}}", i > 0 ? "," : "");
    }
    buf_add_text(&state, "]}]}");
    assert_int_equal(site_call(site, "POST", target, state.data), 200);
}

static void each_kind_of_news_is_sent_in_order_without_a_value(void **state)
{
    static const char *const expected[][2] = {
        {"write", "\"version\":1"},         {"refusal", "\"error\":\"stale_serial\""},
        {"rollback", "\"from_version\":1"}, {"adopt", "\"from_refusal\":1"},
        {"force_unlock", "me@here"},        {"takeover", "\"id\":\"B\""},
        {"delete", "\"version\":4"},        {"purge", "\"of_version\":1"},
    };
    struct fixture *fx = *state;
    struct site *site = fx->site;

    site->ledger_options.lock_expiry_ms = 1000;
    site_restart(site);
    start(fx, "");
    assert_int_equal(site_post(site, "/state/app", 2, VALUE, VALUE), 200);
    assert_int_equal(site_post(site, "/state/app", 1, VALUE, VALUE), 409);
    assert_int_equal(site_call(site, "POST", S "/rollback", "{\"version\":1}"), 200);
    assert_int_equal(site_call(site, "POST", S "/adopt", "{\"refusal\":1}"), 200);
    assert_int_equal(site_call(site, "POST", S "/pin", "{\"version\":2}"), 200);
    assert_int_equal(site_lock(site, "LOCK", "/state/app", "A"), 200);
    assert_int_equal(site_call(site, "UNLOCK", "/state/app", NULL), 200);
    assert_int_equal(site_lock(site, "LOCK", "/state/app", "B"), 200);
    site->time.now_ms += 1000;
    assert_int_equal(site_call(site, "DELETE", "/state/app", NULL), 200);
    assert_int_equal(site_call(site, "POST", S "/purge", "{\"version\":1}"), 200);

    expect(fx, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        json_auto_t *notice = doc_parse(span_of(fx->bodies.items[i]));

        assert_string_equal(doc_text(notice, "event", ""), expected[i][0]);
        assert_string_equal(doc_text(notice, "state", ""), "app");
        assert_string_equal(doc_text(notice, "id", ""), fx->ids.items[i]);
        assert_string_not_equal(fx->ids.items[i], fx->ids.items[(i + 1) % COUNT_OF(expected)]);
        assert_contains(fx->bodies.items[i], expected[i][1]);
        assert_null(strstr(fx->bodies.items[i], VALUE));
    }
}

static void events_prefix_and_threshold_choose_what_is_sent(void **state)
{
    struct fixture *fx = *state;

    start(fx, "events = resources_dropped, refusal\nprefix = prod/*\ndrop_threshold = 3\n");
    write_resources(fx->site, "/state/dev/a", 1, 9);
    write_resources(fx->site, "/state/dev/a", 2, 0);
    write_resources(fx->site, "/state/prod/a", 1, 9);
    write_resources(fx->site, "/state/prod/a", 2, 7);
    write_resources(fx->site, "/state/prod/a", 3, 4);
    expect(fx, 1);
    assert_contains(fx->bodies.items[0], "\"version\":3,\"resources_before\":7,\"dropped\":3");
}

static void a_loss_is_sent_once_when_its_operation_has_ended(void **state)
{
    struct fixture *fx = *state;

    start(fx, "events = resources_dropped\n");
    write_resources(fx->site, "/state/replaced", 1, 41);
    assert_int_equal(site_lock(fx->site, "LOCK", "/state/replaced", "A"), 200);
    write_resources(fx->site, "/state/replaced?ID=A", 2, 28);
    write_resources(fx->site, "/state/slow", 1, 30);
    assert_int_equal(site_lock(fx->site, "LOCK", "/state/slow", "B"), 200);
    write_resources(fx->site, "/state/slow?ID=B", 2, 24);
    write_resources(fx->site, "/state/slow?ID=B", 3, 18);

    /* When this arrives, the two open operations have been looked at. */
    write_resources(fx->site, "/state/small", 1, 5);
    write_resources(fx->site, "/state/small", 2, 1);
    await(received(fx) >= 1);

    write_resources(fx->site, "/state/replaced?ID=A", 3, 41);
    assert_int_equal(site_lock(fx->site, "UNLOCK", "/state/replaced", "A"), 200);
    site_switch(fx->site);
    assert_int_equal(site_call(fx->site, "POST", "/v1/states/slow/-/unlock", "{\"id\":\"B\"}"),
                     200);
    site_switch(fx->site);
    await(received(fx) >= 2);
    stop(fx);
    assert_int_equal(fx->bodies.count, 2);
    assert_contains(fx->bodies.items[0], "\"resources_before\":5,\"dropped\":4");
    assert_contains(fx->bodies.items[1],
                    "\"version\":3,\"resources_before\":30,\"dropped\":12,\"first_version\":2");
}

static void a_stale_lock_has_one_id_on_every_node(void **state)
{
    struct fixture *fx = *state;
    struct watch *watches[2];

    start(fx, "");
    assert_int_equal(site_lock(fx->site, "LOCK", "/state/app", "A"), 200);
    fx->site->time.now_ms += 1000;
    for (size_t i = 0; i < COUNT_OF(watches); i++) {
        watches[i] =
            watch_new(fx->site->locks, &fx->log, 1, webhooks_tell_stale_lock, fx->webhooks);
    }
    await(received(fx) == 2);
    watch_free(watches[0]);
    watch_free(watches[1]);
    expect(fx, 2);
    assert_contains(fx->bodies.items[0], "\"event\":\"stale_lock\",\"state\":\"app\"");
    assert_contains(fx->bodies.items[0], "\"age_ms\":1000");
    assert_string_equal(fx->ids.items[0], fx->ids.items[1]);
}

/* Runs the first shell block under that heading of the manual. */
static bool manual_accepts(const char *secret, const char *timestamp, const char *signature,
                           const char *body)
{
    SCOPED(buf) page = {0};
    struct error err;
    pid_t child = 0;
    int status = 0;

    assert_int_equal(file_read("docs/reference/monitoring.md", 1 << 20, &page, &err), ST_OK);
    char *block = mem_check(strstr(mem_check(strstr(page.data, "# Check a signature")), "```sh\n"));
    block += strlen("```sh\n");
    *(char *)mem_check(strstr(block, "```")) = '\0';
    SCOPED_FREE char *script = mem_printf("secret=$1 timestamp=$2 signature=$3 body=$4\n%s", block);
    const char *argv[] = {"sh", "-c", script, "sh", secret, timestamp, signature, body, NULL};

    assert_int_equal(posix_spawnp(&child, "sh", NULL, NULL, (char **)argv, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    return status == 0;
}

static void the_manuals_check_takes_only_a_fresh_and_true_signature(void **state)
{
    struct fixture *fx = *state;
    struct sha256 old = sha256_hmac(SPAN(SECRET), SPAN("1700000000.{}"));
    SCOPED_FREE char *old_signature = mem_printf("sha256=%s", sha256_to_hex(old).text);

    start(fx, "");
    assert_int_equal(site_post(fx->site, "/state/100%25 \xc3\xa9", 1, "a", VALUE), 200);
    expect(fx, 1);
    await(mock_http_last(fx->mock) != NULL);

    const struct mock_request *request = mock_http_last(fx->mock);
    const char *timestamp = http_headers_find(&request->headers, "Tfledger-Timestamp");
    const char *signature = http_headers_find(&request->headers, "Tfledger-Signature");
    assert_true(manual_accepts(SECRET, timestamp, signature, request->body.data));
    assert_false(manual_accepts(SECRET "x", timestamp, signature, request->body.data));
    assert_false(manual_accepts(SECRET, timestamp, signature, "{}"));
    assert_false(manual_accepts(SECRET, "1700000000", old_signature, "{}"));
}

static void slack_gets_users_text_only_as_escaped_plain_text(void **state)
{
    struct fixture *fx = *state;

    start(fx, "format = slack\nevents = delete\n");
    assert_int_equal(site_post(fx->site, "/state/<!channel>", 1, "a", VALUE), 200);
    assert_int_equal(
        site_call(fx->site, "DELETE", "/state/<!channel>?reason=<@U1>%26%0ABy:x", NULL), 200);
    expect(fx, 1);
    assert_contains(fx->bodies.items[0], "{\"text\":\"A state was deleted\",\"blocks\":[");
    assert_contains(fx->bodies.items[0], "\"type\":\"plain_text\"");
    assert_contains(fx->bodies.items[0], "State: &lt;!channel&gt;");
    assert_contains(fx->bodies.items[0], "Reason: &lt;@U1&gt;&amp;\\\\");
    assert_null(strpbrk(fx->bodies.items[0], "<>"));
}

static void destroy_with_a_context(struct site *site)
{
    SCOPED(buf) encoded = {0};

    text_add_base64(&encoded,
                    SPAN("stack=github.com/acme/infra//db&commit=3f9c2e1&branch=<!here>&"
                         "job=https%3A//ci.example.com/1?a%26b&command=destroy:" SITE_TOKEN));
    site->token = NULL;
    strings_printf(&site->headers, "Authorization: Basic %s", buf_text(&encoded));
    assert_int_equal(site_lock(site, "LOCK", "/state/app", "one"), 200);
    assert_int_equal(site_post(site, "/state/app?ID=one", 1, "a", VALUE), 200);
    assert_int_equal(site_call(site, "UNLOCK", "/state/app", NULL), 200);
}

static void a_message_has_the_context_with_links(void **state)
{
    struct fixture *fx = *state;

    start(fx, "");
    destroy_with_a_context(fx->site);
    expect(fx, 2);
    for (size_t i = 0; i < 2; i++) {
        assert_contains(fx->bodies.items[i], "\"operation\":\"destroy\"");
        assert_contains(fx->bodies.items[i],
                        "\"links\":{\"commit\":\"https://github.com/acme/infra/commit/3f9c2e1\"");
    }
}

static void slack_gets_links_that_name_their_hosts(void **state)
{
    struct fixture *fx = *state;

    start(fx, "format = slack\n");
    destroy_with_a_context(fx->site);
    expect(fx, 2);
    for (size_t i = 0; i < 2; i++) {
        assert_contains(fx->bodies.items[i], "Operation: destroy");
        assert_contains(fx->bodies.items[i], "Branch: &lt;!here&gt;");
        assert_contains(fx->bodies.items[i],
                        "/commit/3f9c2e1|Commit on github.com>\\n"
                        "<https://ci.example.com/1?a&amp;b|Job on ci.example.com>");
    }
}

static void a_silent_receiver_holds_up_nobody_and_its_queue_is_bounded(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *silent = mem_printf(
        "prefix = app\n[webhook dead]\nurl = %s/silent\nformat = slack\n", mock_http_url(fx->mock));
    struct lock lock = {.name = "other", .id = "A"};
    SCOPED(buf) metrics = {0};

    start(fx, silent);
    for (int i = 0; i < SENDER_QUEUE_MAX; i++) {
        webhooks_tell_stale_lock(fx->webhooks, &lock, "fact");
    }
    write_resources(fx->site, "/state/app", 1, 1);
    write_resources(fx->site, "/state/app", 2, 1);
    observer_wait(fx->observer);
    await(received(fx) == 2);
    webhooks_render(fx->webhooks, &metrics);
    assert_contains(metrics.data, "drops_total{webhook=\"dead\",cause=\"queue_full\"} 2\n");
    assert_contains(metrics.data, "queue_length{webhook=\"dead\"} 1000\n");
    stop(fx);
    assert_contains(fx->logged, "the server is stopping");
    assert_null(strstr(fx->logged, "127.0.0.1"));
    assert_null(strstr(fx->logged, "silent"));
}

static void only_a_passing_failure_is_retried_and_not_for_ever(void **state)
{
    static const struct {
        unsigned status;
        unsigned failures;
        size_t requests;
        int64_t delivered;
    } cases[] = {{503, 3, 4, 1},
                 {429, 1, 2, 1},
                 {404, 1, 1, 0},
                 {302, 1, 1, 0},
                 {500, 99, SENDER_ATTEMPTS, 0}};
    struct fixture *fx = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t before = received(fx);
        struct sender *sender = sender_new(&(struct sender_options){
            "main", mock_http_url(fx->mock), .first_pause_ms = 1, .log = &fx->log});

        fx->failure = cases[i].status;
        fx->failures = cases[i].failures;
        sender_send(sender, "the-id", "write", SPAN("{}"));
        await(sender_counts(sender)->queued == 0);
        assert_int_equal(received(fx) - before, cases[i].requests);
        assert_string_equal(fx->ids.items[received(fx) - 1], "the-id");
        assert_int_equal(sender_counts(sender)->delivered, cases[i].delivered);
        assert_int_equal(sender_counts(sender)->given_up, 1 - cases[i].delivered);
        sender_free(sender);
    }
}

static void a_bad_section_is_refused_without_its_values(void **state)
{
    static const char *const cases[][2] = {
        {"url = hunter2\nformat = slack", "https://"},
        {"url = ftp://127.0.0.1/hunter2\nformat = slack", "https://"},
        {"url = http://127.0.0.1/hunter2", "needs a secret"},
        {"url = http://127.0.0.1/\nsecret = hunter2", "at least 16"},
        {"url = http://127.0.0.1/\nformat = slack\nevents = write hunter2", "stale_lock"},
        {"url = http://127.0.0.1/\nformat = slack\nprefix = */app", "asterisk"},
    };
    struct fixture *fx = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FREE char *text = mem_printf("[webhook bad]\n%s\n", cases[i][0]);
        SCOPED(settings) settings;
        struct error err;

        sections_load(&settings, text);
        assert_int_equal(webhooks_new(&settings, &fx->log, &fx->webhooks, &err), ST_INVALID);
        assert_contains(err.message, "[webhook bad]");
        assert_contains(err.message, cases[i][1]);
        assert_null(strstr(err.message, "hunter2"));
    }
}

#define test(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        test(each_kind_of_news_is_sent_in_order_without_a_value),
        test(events_prefix_and_threshold_choose_what_is_sent),
        test(a_loss_is_sent_once_when_its_operation_has_ended),
        test(a_stale_lock_has_one_id_on_every_node),
        test(the_manuals_check_takes_only_a_fresh_and_true_signature),
        test(slack_gets_users_text_only_as_escaped_plain_text),
        test(a_message_has_the_context_with_links),
        test(slack_gets_links_that_name_their_hosts),
        test(a_silent_receiver_holds_up_nobody_and_its_queue_is_bounded),
        test(only_a_passing_failure_is_retried_and_not_for_ever),
        test(a_bad_section_is_refused_without_its_values),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
