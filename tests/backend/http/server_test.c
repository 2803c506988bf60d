#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/unit.h"
#include "tests/support/wire.h"

#define STATE "{\"version\":4,\"serial\":1,\"lineage\":\"a\"}"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define EXPECT "Expect: 100-continue\r\n"

enum {
    BRIEF_MS = 400
};

static void add_padded_state(struct buf *out, size_t size)
{
    buf_printf(out, "%s%*s", STATE, (int)(size - strlen(STATE)), "");
}

static void assert_nothing_stored(struct front *front)
{
    front_stop(front);
    assert_reads(front->site, "/v1/states", "states.#", "0");
}

/* Returns once the server has taken the request up, and waits for its body. */
static struct wire start_write(const struct front *front, size_t length)
{
    struct wire wire = wire_open(front);

    wire_announce(&wire, "POST /state/app", length, EXPECT);
    assert_int_equal(wire_read(&wire), 100);
    return wire;
}

/* A place is given back just after the reply is sent, or the client is gone. */
static void await_served(struct wire *wire, const char *line, const char *body)
{
    struct backoff patience = backoff_start(&system_clock, 60000);

    while (wire_call(wire, line, body) != 200) {
        assert_true(backoff_pause(&patience));
    }
}

static void a_connection_serves_many_requests_and_outlives_a_refusal(void **state)
{
    front_start(*state);
    SCOPED(wire) wire = wire_open(*state);

    assert_int_equal(wire_call(&wire, "POST /state/a%2Fb", STATE), 200);
    assert_reply(&wire, wire_call(&wire, "GET /state/a/b%00c", ""), 400, "NUL");
    assert_reply(&wire, wire_call(&wire, "GET /state/a/b", ""), 200, STATE);
}

static void an_oversize_body_gets_413_however_it_is_sent(void **state)
{
    struct front *front = *state;
    SCOPED(buf) big = {0};

    front->site->api_options.state_max_bytes = 1000;
    front_start(front);
    SCOPED(wire) silent = wire_open(front);
    wire_announce(&silent, "POST /state/app", 1001, "");

    SCOPED(wire) endless = wire_open(front);
    add_padded_state(&big, 0x800000);
    wire_begin(&endless, "POST /state/app", WIRE_TOKEN CHUNKED);
    wire_send(&endless, SPAN("ffffff\r\n"));
    wire_send(&endless, buf_span(&big));

    SCOPED(wire) eager = wire_open(front);
    assert_reply(&eager, wire_call(&eager, "POST /state/app", big.data), 413, "max_state_size");
    assert_reply(&eager, wire_call(&eager, "LOCK /state/app", big.data), 413, "max_lock_size");
    wire_begin(&eager, "POST /state/app", WIRE_TOKEN CHUNKED);
    wire_send(&eager, SPAN("800000\r\n"));
    wire_send(&eager, buf_span(&big));
    wire_send(&eager, SPAN("\r\n0\r\n\r\n"));
    assert_reply(&eager, wire_read(&eager), 413, "max_state_size");
    wire_announce(&eager, "POST /state/app", 1001, EXPECT);
    assert_reply(&eager, wire_read(&eager), 413, "max_state_size");

    assert_reply(&silent, wire_read(&silent), 413, "max_state_size");
    assert_reply(&endless, wire_read(&endless), 413, "max_state_size");
    assert_nothing_stored(front);
}

static void size_and_depth_are_accepted_up_to_their_limits(void **state)
{
    struct front *front = *state;
    SCOPED(buf) full = {0};

    front->site->api_options.state_max_bytes = 1000;
    front->site->ledger_options.depth_max = 3;
    front_start(front);
    SCOPED(wire) wire = wire_open(front);
    add_padded_state(&full, 1000);
    assert_int_equal(wire_call(&wire, "POST /state/full", full.data), 200);
    assert_int_equal(wire_call(&wire, "POST /state/a", "{\"version\":4,\"serial\":1,\"x\":[[]]}"),
                     200);
    assert_reply(&wire,
                 wire_call(&wire, "POST /state/b", "{\"version\":4,\"serial\":1,\"x\":[[[]]]}"),
                 413, "more than 3 deep");
    assert_contains(wire.reply.data, "max_json_depth");
}

static void a_request_past_max_connections_is_told_to_retry(void **state)
{
    struct front *front = *state;

    front->options.connections_max = 1;
    front_start(front);
    SCOPED(wire) first = start_write(front, strlen(STATE));
    SCOPED(wire) second = wire_open(front);
    assert_reply(&second, wire_call(&second, "GET /state/app", ""), 503, "max_connections");
    assert_contains(second.reply.data, "Retry-After");
    assert_contains(second.reply.data, "\"busy\"");
    wire_send(&first, SPAN(STATE));
    assert_int_equal(wire_read(&first), 200);
    await_served(&second, "GET /state/app", "");
}

static void an_upload_waits_for_memory_past_both_timeouts_while_locks_go_on(void **state)
{
    struct front *front = *state;
    struct error err;

    /* The pool is too small for any upload, and this test takes the rest. */
    front->site->budget_options.bytes = 4 << 20;
    front->options.idle_timeout_ms = front->options.request_timeout_ms = 2000;
    front_start(front);
    struct budget *budget = front->site->node.budget;
    struct budget_account *other = budget_account_new(budget, BUDGET_QUERY);
    {
        BUDGET_SCOPE(other);

        assert_int_equal(budget_reserve(2 << 20, &err), ST_OK);
    }
    SCOPED(wire) writer = start_write(front, strlen(STATE));
    wire_send(&writer, SPAN(STATE));
    for (struct backoff patience = backoff_start(&system_clock, 60000);
         budget_usage(budget).waiting == 0;) {
        assert_true(backoff_pause(&patience));
    }
    /* This one is closed for its silence, which shows that the timeouts have passed. */
    SCOPED(wire) locker = wire_open(front);
    assert_int_equal(wire_call(&locker, "LOCK /state/b", "{\"ID\":\"1\"}"), 200);
    assert_int_equal(wire_read(&locker), 0);

    budget_account_free(other);
    assert_int_equal(wire_read(&writer), 200);
}

static void queries_leave_some_connections_to_clients(void **state)
{
    struct front *front = *state;
    struct wire writers[3];

    front->options.connections_max = 4;
    front_start(front);
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        writers[i] = start_write(front, strlen(STATE));
    }
    SCOPED(wire) wire = wire_open(front);
    assert_reply(&wire, wire_call(&wire, "GET /v1/states", ""), 503, "max_connections");
    assert_int_equal(wire_call(&wire, "POST /state/b", STATE), 200);
    unsigned locks = wire_call(&wire, "GET /v1/locks", "");
    unsigned pin = wire_call(&wire, "POST /v1/states/b/-/pin", "{\"version\":1,\"reason\":\"r\"}");
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        wire_release(&writers[i]);
    }
    assert_int_equal(locks, 200);
    assert_int_equal(pin, 200);
}

static void a_stalled_body_gets_408_and_an_idle_connection_is_closed(void **state)
{
    struct front *front = *state;

    front->options.idle_timeout_ms = 1000;
    front_start(front);
    SCOPED(wire) wire = wire_open(front);
    wire_announce(&wire, "POST /state/app", strlen(STATE) + 1, "");
    wire_send(&wire, SPAN(STATE));
    SCOPED(wire) idle = wire_open(front);
    assert_reply(&wire, wire_read(&wire), 408, "idle_timeout");
    assert_int_equal(wire_read(&idle), 0);
    assert_nothing_stored(front);
}

static void dribble_until_answered(struct wire *wire)
{
    for (int i = 0; poll(&(struct pollfd){.fd = wire->socket, .events = POLLIN}, 1, 20) == 0; i++) {
        assert_true(i < 3000);
        wire_send(wire, SPAN(" "));
    }
}

static void a_dribbled_body_gets_408(void **state)
{
    struct front *front = *state;

    front->options.request_timeout_ms = 1000;
    front_start(front);
    SCOPED(wire) wire = start_write(front, 100000);
    dribble_until_answered(&wire);
    assert_reply(&wire, wire_read(&wire), 408, "request_timeout");
}

static void dribbled_headers_count_as_silence(void **state)
{
    struct front *front = *state;

    front->options.idle_timeout_ms = BRIEF_MS;
    front_start(front);
    SCOPED(wire) wire = wire_open(front);
    wire_send(&wire, SPAN("GET /healthz HTTP/1.1\r\nX-Slow: a"));
    dribble_until_answered(&wire);
    assert_int_equal(wire_read(&wire), 0);
}

static void hundreds_of_useless_connections_starve_nobody(void **state)
{
    static const char *const openings[] = {
        "",
        "GET /healthz HTTP/1.1\r\nX-Slow: a",
        "POST /state/app HTTP/1.1\r\nContent-Length: 9\r\n\r\n",
    };
    struct front *front = *state;
    struct wire crowd[300];

    front->options.connections_max = 64;
    front_start(front);
    SCOPED(wire) writer = start_write(front, strlen(STATE));
    for (size_t i = 0; i < COUNT_OF(crowd); i++) {
        crowd[i] = wire_open(front);
        wire_send(&crowd[i], span_of(openings[i % COUNT_OF(openings)]));
    }
    wire_send(&writer, SPAN(STATE));
    assert_int_equal(wire_read(&writer), 200);
    SCOPED(wire) reader = wire_open(front);
    assert_reply(&reader, wire_call(&reader, "GET /state/app", ""), 200, STATE);
    for (size_t i = 0; i < COUNT_OF(crowd); i++) {
        wire_release(&crowd[i]);
    }
}

static void a_body_that_never_comes_to_an_open_route_keeps_no_place(void **state)
{
    struct front *front = *state;

    front->options.connections_max = 1;
    front_start(front);
    SCOPED(wire) stranger = wire_open(front);
    wire_begin(&stranger, "GET /healthz", CHUNKED);
    front_await(&front->begun, 1);
    SCOPED(wire) wire = wire_open(front);
    await_served(&wire, "POST /state/app", STATE);
}

static void a_client_that_does_not_read_is_dropped(void **state)
{
    struct front *front = *state;
    SCOPED(buf) big = {0};

    add_padded_state(&big, 1 << 24);
    assert_int_equal(site_call(front->site, "POST", "/state/app", big.data), 200);
    front->options.idle_timeout_ms = 1000;
    front_start(front);
    SCOPED(wire) wire = wire_open(front);
    wire_begin(&wire, "GET /state/app", WIRE_TOKEN);
    front_await(&front->ended, 1);
    assert_reply(&wire, wire_read(&wire), 0, "Content-Length: 16777216");
}

static void a_changed_or_cut_body_stores_nothing(void **state)
{
    struct front *front = *state;

    front_start(front);
    SCOPED(wire) wire = wire_open(front);
    wire_announce(&wire, "POST /state/app", strlen(STATE),
                  "Content-MD5: 1B2M2Y8AsgTpgAmY7PhCfg==\r\n");
    wire_send(&wire, SPAN(STATE));
    assert_reply(&wire, wire_read(&wire), 400, "Content-MD5");

    SCOPED(wire) cut = start_write(front, strlen(STATE) + 1);
    wire_send(&cut, SPAN(STATE));
    wire_release(&cut);
    wire_begin(&wire, "POST /state/app", WIRE_TOKEN CHUNKED EXPECT);
    assert_int_equal(wire_read(&wire), 100);
    wire_send(&wire, SPAN("26\r\n" STATE "\r\n"));
    wire_release(&wire);
    front_await(&front->ended, 3);
    assert_nothing_stored(front);
}

static void hang_up(void *socket)
{
    shutdown(*(_Atomic int *)socket, SHUT_RDWR);
}

static void a_lock_whose_client_hung_up_is_given_back(void **state)
{
    struct front *front = *state;
    _Atomic int socket = -1;

    front->site->faults.interrupt_at = "take";
    front->site->faults.interrupt = hang_up;
    front->site->faults.self = (void *)&socket;
    front_start(front);
    SCOPED(wire) wire = wire_open(front);
    socket = wire.socket;
    assert_int_equal(wire_call(&wire, "LOCK /state/app", "{\"ID\":\"gone\"}"), 0);
    front_stop(front);
    assert_reads(front->site, "/v1/locks", "locks.#", "0");
}

static void *stop(void *front)
{
    front_stop(front);
    return NULL;
}

static void stopping_finishes_a_request_in_flight_and_refuses_new_ones(void **state)
{
    struct front *front = *state;
    struct backoff patience = backoff_start(&system_clock, 60000);
    pthread_t thread;

    front_start(front);
    SCOPED(wire) open = wire_open(front);
    assert_int_equal(wire_call(&open, "GET /healthz", ""), 200);
    SCOPED(wire) writer = start_write(front, strlen(STATE));
    assert_int_equal(pthread_create(&thread, NULL, stop, front), 0);
    while (wire_call(&open, "GET /healthz", "") == 200) {
        assert_true(backoff_pause(&patience));
    }
    assert_contains(buf_text(&open.reply), "shutting down");
    SCOPED(wire) late = wire_open(front);
    assert_true(late.socket < 0);
    wire_send(&writer, SPAN(STATE));
    assert_int_equal(wire_read(&writer), 200);
    pthread_join(thread, NULL);
    assert_reads(front->site, "/state/app", "serial", "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        front_test(a_connection_serves_many_requests_and_outlives_a_refusal),
        front_test(an_oversize_body_gets_413_however_it_is_sent),
        front_test(size_and_depth_are_accepted_up_to_their_limits),
        front_test(a_request_past_max_connections_is_told_to_retry),
        front_test(an_upload_waits_for_memory_past_both_timeouts_while_locks_go_on),
        front_test(queries_leave_some_connections_to_clients),
        front_test(a_stalled_body_gets_408_and_an_idle_connection_is_closed),
        front_test(a_dribbled_body_gets_408),
        front_test(dribbled_headers_count_as_silence),
        front_test(hundreds_of_useless_connections_starve_nobody),
        front_test(a_body_that_never_comes_to_an_open_route_keeps_no_place),
        front_test(a_client_that_does_not_read_is_dropped),
        front_test(a_changed_or_cut_body_stores_nothing),
        front_test(a_lock_whose_client_hung_up_is_given_back),
        front_test(stopping_finishes_a_request_in_flight_and_refuses_new_ones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
