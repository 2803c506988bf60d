/* How many calls to the store `verify` and `export` have under way, through a server. */
#include <unistd.h>

#include "base/byte_limit.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/args/arguments.h"
#include "cli/output/progress.h"
#include "cli/verification.h"
#include "tests/support/unit.h"
#include "tests/support/wire.h"

enum {
    PATIENCE_MS = 30000,
    MANY = 100,
};

/* A store that holds back each read of a whole entry whose key has `part` in it, until `wanted` of
 * them wait at once. */
static struct gate {
    struct store *inner;
    const char *part;
    unsigned wanted;
    _Atomic unsigned waiting;
    _Atomic bool is_open;
    _Atomic bool timed_out;
    _Atomic unsigned in_flight; /* Reads of any kind. */
    _Atomic unsigned peak;
} gate;

static enum status gate_get(void *self, const char *key, struct store_range range,
                            struct store_object *object, struct error *err)
{
    unsigned now = ++gate.in_flight;

    (void)self;
    for (unsigned peak = gate.peak;
         peak < now && !atomic_compare_exchange_weak(&gate.peak, &peak, now);) {
    }
    if (gate.part != NULL && strstr(key, gate.part) != NULL &&
        (range.len == 0 || range.len == ENTRY_HEADER_MAX_BYTES)) {
        if (++gate.waiting == gate.wanted) {
            usleep(50000); /* For any call beyond the limit to arrive. */
            gate.is_open = true;
        }
        for (int waited_ms = 0; !gate.is_open && !gate.timed_out; waited_ms += 20) {
            usleep(20000);
            if (waited_ms > PATIENCE_MS) {
                gate.timed_out = true;
            }
        }
    }
    enum status status = store_get(gate.inner, key, range, object, err);
    gate.in_flight--;
    return status;
}

static enum status gate_create(void *self, const char *key, struct span body, struct error *err)
{
    (void)self;
    return store_create(gate.inner, key, body, err);
}

static enum status gate_list(void *self, const struct store_query *query, struct store_page *page,
                             struct error *err)
{
    (void)self;
    return store_list(gate.inner, query, page, err);
}

static enum status gate_replace(void *self, const char *key, const char *tag, struct span body,
                                struct error *err)
{
    (void)self;
    return store_replace(gate.inner, key, tag, body, err);
}

static const struct store_driver gate_driver = {.create = gate_create,
                                                .get = gate_get,
                                                .list = gate_list,
                                                .replace = gate_replace,
                                                .free = free};

static int set_up(void **state)
{
    front_setup(state);
    struct front *front = *state;

    gate = (struct gate){.inner = front->site->store};
    struct store *replaced = front->site->ledger_options.store;
    front->site->ledger_options.store = store_new(&gate_driver, NULL, store_location(gate.inner));
    front->options.connections_max = front->site->api_options.requests_max = 1024;
    front->site->api_options.bulk_threads = PARALLEL_POOL_MAX;
    front->site->budget_options.threads_max = 2 * PARALLEL_POOL_MAX;
    site_restart(front->site);
    site_switch(front->site);
    site_restart(front->site);
    store_free(replaced);
    return 0;
}

static void write_states(struct site *site, int states, int versions)
{
    for (int i = 0; i < states * versions; i++) {
        SCOPED_FREE char *target = mem_printf("/state/app-%03d", i / versions);

        assert_int_equal(site_post(site, target, 1 + i % versions, "a", "mark"), 200);
    }
}

static void close_gate(const char *part, unsigned wanted)
{
    gate = (struct gate){.inner = gate.inner, .part = part, .wanted = wanted};
}

/* Runs the command against the server, and checks that the gate opened. */
static void run_command(struct front *front, const struct command *command, const char *operand,
                        const char *summary)
{
    SCOPED(invocation) in = {0};
    struct error err = {0};

    invocation_init(&in, command);
    assert_int_equal(settings_set(&in.settings, setting_find("url"), SOURCE_FLAG,
                                  http_server_url(front->server), &err),
                     ST_OK);
    assert_int_equal(
        settings_set(&in.settings, setting_find("token"), SOURCE_VARIABLE, SITE_TOKEN, &err),
        ST_OK);
    char *words[] = {(char *)operand, operand != NULL ? "--all" : NULL, NULL};
    assert_int_equal(arguments_parse(words, &in, &err), ST_OK);
    enum status status = command->run(&in, &err);
    client_free(in.client);
    if (status != ST_OK) {
        fail_msg("%s", err.message);
    }
    assert_contains(buf_text(&in.out), summary);
    assert_true(gate.is_open);
    assert_false(gate.timed_out);
}

static void many_states_are_read_at_once(void **state)
{
    struct front *front = *state;
    SCOPED_FREE char *folder = mem_printf("%s/export", front->site->folder);

    write_states(front->site, MANY + 10, 2);
    front_start(front);
    close_gate("/versions/0000000001", MANY);
    run_command(front, &command_verify, NULL, "Checked 220 objects: 0 problems");
    /* A state's two versions may take two of the threads, so both are held. */
    close_gate("/versions/", MANY);
    run_command(front, &command_export, folder, "Exported 110 states");
}

static void one_long_history_is_read_at_once(void **state)
{
    struct front *front = *state;
    SCOPED_FREE char *folder = mem_printf("%s/export", front->site->folder);

    write_states(front->site, 1, 2 * MANY + 1);
    front_start(front);
    close_gate("/versions/00000001", MANY / 3); /* Its second batch ends among these. */
    run_command(front, &command_verify, NULL, "Checked 201 objects: 0 problems");
    close_gate("/versions/00000000", MANY - 1);
    run_command(front, &command_export, folder, "with 202 new files");
}

/* An eighth of its requests, and the threads that it has for them. */
static void a_small_node_keeps_room_for_its_clients(void **state)
{
    struct front *front = *state;
    SCOPED_FREE char *folder = mem_printf("%s/export", front->site->folder);

    write_states(front->site, 30, 2);
    front->site->api_options.requests_max = 32;
    front->site->api_options.bulk_threads = 3;
    front_start(front);
    close_gate("/versions/0000000001", 4);
    run_command(front, &command_verify, NULL, "Checked 60 objects");
    assert_in_range(gate.peak, 4, 4 + 3);
    close_gate("/versions/0000000001", 4);
    run_command(front, &command_export, folder, "Exported 30 states");
    assert_in_range(gate.peak, 4, 4 + 3);
}

static enum status add_key(void *self, const json_t *finding, struct error *err)
{
    (void)err;
    buf_printf(self, "%s\n", doc_text(finding, "key", ""));
    return ST_OK;
}

static void findings_keep_their_order(void **state)
{
    struct front *front = *state;
    SCOPED(verification) check = {0};
    SCOPED(buf) wanted = {0};
    SCOPED(buf) found = {0};
    struct settings settings;
    struct client *client = NULL;
    struct error err;

    write_states(front->site, 20, 2);
    for (int i = 0; i < 40; i++) {
        SCOPED_FREE char *key = mem_printf("states/app-%03d/versions/%010d.zst", i / 2, 1 + i % 2);

        site_flip_bit(front->site, key, -1);
        buf_printf(&wanted, "%s\n", key);
    }
    SCOPED_FREE char *store = mem_strdup(store_location(gate.inner));
    settings_init(&settings);
    assert_int_equal(settings_set(&settings, setting_find("store"), SOURCE_FLAG, store, &err),
                     ST_OK);
    assert_int_equal(client_open_bulk(&settings, &client, &err), ST_OK);
    assert_true(client_pool(client)->limit > 7);
    assert_int_equal(verification_run(&check, client, add_key, &found, &err), ST_OK);
    assert_string_equal(buf_text(&found), buf_text(&wanted));
    client_free(client);
    settings_release(&settings);
}

struct holders {
    struct byte_limit *limit;
    _Atomic int64_t held;
    _Atomic bool went_over;
};

static enum status hold_bytes(void *self, size_t index, struct error *err)
{
    struct holders *holders = self;
    int64_t bytes = index == 7 ? 1000 : 30;
    BYTE_LIMIT_SCOPE(holders->limit, bytes);
    int64_t held = atomic_fetch_add(&holders->held, bytes) + bytes;

    (void)err;
    if (held > 100 && held != 1000) {
        holders->went_over = true;
    }
    usleep(1000);
    holders->held -= bytes;
    return ST_OK;
}

static void content_in_memory_is_bounded_and_a_larger_one_goes_alone(void **state)
{
    struct parallel_pool pool = {.limit = 32};
    struct holders holders = {.limit = byte_limit_new(100)};
    PARALLEL_SCOPE(&pool);

    (void)state;
    assert_int_equal(parallel_for(64, hold_bytes, &holders, &(struct error){0}), ST_OK);
    assert_false(holders.went_over);
    assert_int_equal(pool.running, 0);
    byte_limit_free(holders.limit);
}

static void assert_bar(int64_t done, int64_t total, int64_t elapsed_ms, const char *wanted)
{
    SCOPED(buf) line = {0};

    progress_describe(&line, done, total, elapsed_ms, "7 objects");
    assert_string_equal(buf_text(&line), wanted);
}

static void bar_shows_the_share_and_the_time_left(void **state)
{
    (void)state;
    assert_bar(0, 8, 5000, "[--------------------] 0%  7 objects");
    assert_bar(2, 8, 200, "[#####---------------] 25%  7 objects");
    assert_bar(2, 8, 30100, "[#####---------------] 25%  7 objects, 1m31s left");
    assert_bar(9, 8, 5000, "[####################] 100%  7 objects");
    assert_bar(0, 0, 5000, "[####################] 100%  7 objects");
}

#define bulk_test(test) cmocka_unit_test_setup_teardown(test, set_up, front_teardown)

/* It runs under ThreadSanitizer too. */
int main(void)
{
    const struct CMUnitTest tests[] = {
        bulk_test(many_states_are_read_at_once),
        bulk_test(one_long_history_is_read_at_once),
        bulk_test(a_small_node_keeps_room_for_its_clients),
        bulk_test(findings_keep_their_order),
        cmocka_unit_test(content_in_memory_is_bounded_and_a_larger_one_goes_alone),
        cmocka_unit_test(bar_shows_the_share_and_the_time_left),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
