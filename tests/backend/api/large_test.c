/* States long enough for a second thread to share the work. Also runs under ThreadSanitizer. */
#include <string.h>

#include "base/digest.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define BOM "\xef\xbb\xbf"

enum {
    LONG_BYTES = 1500000
};

/* Nearly all of it is outputs. */
static void add_state(struct buf *text)
{
    buf_add_text(text, "{\"version\":4,\"serial\":7,\"lineage\":\"a\",\"outputs\":{");
    for (size_t i = 0; text->len < LONG_BYTES; i++) {
        buf_printf(text, "\"o%zu\":{\"value\":\"%zx\"},", i, i * i * 2654435761U);
    }
    buf_add_text(text, "\"last\":{}},\"resources\":[]}");
}

static void announce_md5(struct site *site, struct span bytes)
{
    SCOPED(buf) encoded = {0};

    md5_add_base64(&encoded, bytes);
    strings_release(&site->headers);
    http_headers_add(&site->headers, "Content-MD5", buf_text(&encoded));
}

static void expect_round_trip(struct site *site, const char *start)
{
    SCOPED(buf) text = {0};

    buf_add_text(&text, start);
    add_state(&text);
    announce_md5(site, buf_span(&text));
    assert_int_equal(site_call(site, "POST", APP, text.data), 200);
    assert_member(site, "serial", "7");

    /* This node checks what is stored against its SHA-256. */
    strings_release(&site->headers);
    site_switch(site);
    assert_int_equal(site_call(site, "GET", APP, NULL), 200);
    assert_true(buf_equals(&site->answer.body, span_of(text.data + strlen(start))));
    assert_reads(site, "/outputs/app", "outputs.last", "{}");
    assert_member(site, "resources.#", "0");
}

static void a_state_comes_back_as_it_was_sent(void **state)
{
    expect_round_trip(*state, "");
}

static void the_md5_covers_a_mark_that_is_dropped(void **state)
{
    expect_round_trip(*state, BOM);
}

static void a_change_on_the_way_is_named_before_the_fault_that_it_makes(void **state)
{
    struct site *site = *state;
    SCOPED(buf) text = {0};

    add_state(&text);
    announce_md5(site, buf_span(&text));
    *strstr(text.data + LONG_BYTES / 2, "value") = 'V';
    assert_refused(site, site_call(site, "POST", APP, text.data), 400, "malformed");
    assert_contains(buf_text(&site->answer.body), "Content-MD5");
    *strchr(text.data + LONG_BYTES / 2, ':') = ';';
    assert_refused(site, site_call(site, "POST", APP, text.data), 400, "malformed");
    assert_contains(buf_text(&site->answer.body), "Content-MD5");
    announce_md5(site, buf_span(&text));
    assert_refused(site, site_call(site, "POST", APP, text.data), 400, "malformed");
    assert_contains(buf_text(&site->answer.body), "expected ':'");
    strings_release(&site->headers);
    assert_int_equal(site_call(site, "GET", APP, NULL), 404);
}

static void a_write_that_breaks_off_stores_nothing(void **state)
{
    struct site *site = *state;
    struct http_app app = api_app(site->node.api);
    SCOPED(http_request) request = {0};
    SCOPED(buf) text = {0};

    add_state(&text);
    http_request_init(&request, "POST", APP);
    http_request_add_header(&request, SPAN("Authorization"), SPAN("Bearer " SITE_TOKEN));
    http_request_add_header(&request, SPAN("Content-MD5"), SPAN("1B2M2Y8AsgTpgAmY7PhCfg=="));
    app.begin(app.self, &request);
    app.receive(app.self, &request, buf_span(&text));
    assert_int_equal(request.reply.status, 0);
    app.end(app.self, &request, false);
    assert_int_equal(site_call(site, "GET", APP, NULL), 404);
}

static void expect_read(struct site *site, const char *target, const struct buf *text)
{
    assert_int_equal(site_call(site, "GET", target, NULL), 200);
    assert_true(buf_equals(&site->answer.body, buf_span(text)));
}

static void what_is_unpacked_ahead_is_sent_only_if_the_store_confirms_it(void **state)
{
    struct site *site = *state;
    SCOPED(buf) first = {0};
    SCOPED(buf) second = {0};

    add_state(&first);
    add_state(&second);
    *strchr(second.data, '7') = '8';
    site->ledger_options.head_cache_bytes = 16 << 20;
    site_restart(site);
    assert_int_equal(site_call(site, "POST", APP, first.data), 200);
    site->faults.store_calls = 0;
    expect_read(site, APP, &first);
    assert_int_equal(site->faults.store_calls, 2);

    site_switch(site);
    assert_int_equal(site_call(site, "POST", APP, second.data), 200);
    site_switch(site);
    expect_read(site, APP, &second);
    expect_read(site, APP "?version=1", &first);

    site->faults.down[FAULTY_STORE] = true;
    assert_refused(site, site_call(site, "GET", APP, NULL), 503, "unavailable");
    site->faults.down[FAULTY_STORE] = false;

    site_switch(site);
    assert_int_equal(site_call(site, "DELETE", APP, NULL), 200);
    site_switch(site);
    assert_refused(site, site_call(site, "GET", APP, NULL), 404, "no_state");
}

static unsigned requests_to_read(struct site *site)
{
    site->faults.store_calls = 0;
    assert_state(site, "/state/app", 1, "L", "mark");
    return site->faults.store_calls;
}

static void a_caller_who_reads_every_state_does_not_fill_the_cache(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, "/state/app", 1, "L", "mark"), 200);
    site->ledger_options.head_cache_bytes = 1 << 20;
    site->api_options.bulk_threads = 1;
    site_restart(site);
    strings_add(&site->headers, SPAN(API_BULK_HEADER ": true"));
    requests_to_read(site);
    strings_release(&site->headers);

    unsigned uncached = requests_to_read(site);
    assert_int_equal(requests_to_read(site), uncached - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_caller_who_reads_every_state_does_not_fill_the_cache),
        site_test(a_state_comes_back_as_it_was_sent),
        site_test(the_md5_covers_a_mark_that_is_dropped),
        site_test(a_change_on_the_way_is_named_before_the_fault_that_it_makes),
        site_test(a_write_that_breaks_off_stores_nothing),
        site_test(what_is_unpacked_ahead_is_sent_only_if_the_store_confirms_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
