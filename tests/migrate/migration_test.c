/* The runner, between a source that the test scripts and a server on loopback. */
#include "migrate/runner.h"

#include <pthread.h>

#include "backend/http/server.h"
#include "cli/client/import_target.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

enum {
    DELETED = -1,
    BAD = -2,
    STEPS_MAX = 32
};

struct step {
    int serial;
    const char *lineage;
};

struct fixture {
    struct site *site;
    struct http_server *server;
    struct settings settings;
    struct client *client;
    struct import_target target;
    struct source source;

    struct step steps[STEPS_MAX]; /* The one state's history. */
    size_t first;                 /* Those before it have expired. */
    size_t count;
    bool ordered;
    bool is_named;
    atomic_int reads;
    int stop_at_read;
    atomic_bool stop;

    struct migration last;
};

static enum status list_states(void *self, struct source_states *states, struct error *err)
{
    (void)self;
    (void)err;
    *source_states_add(states) =
        (struct source_state){.origin = mem_strdup("/old/\xff/app"), .name = mem_strdup("app")};
    return ST_OK;
}

static enum status list_versions(void *self, const struct source_state *state,
                                 struct source_versions *versions, struct error *err)
{
    const struct fixture *fx = self;

    (void)state;
    (void)err;
    versions->ordered = fx->ordered;
    for (size_t i = fx->first; i < fx->count; i++) {
        struct source_version *version = source_versions_add(versions);

        version->id = mem_printf("v%zu", i);
        version->time_ms = 1000 * (int64_t)(i + 1);
        version->deleted = fx->steps[i].serial == DELETED;
    }
    return ST_OK;
}

static enum status read_version(void *self, const struct source_state *state,
                                const struct source_version *version, struct buf *bytes,
                                struct error *err)
{
    struct fixture *fx = self;
    struct step step = fx->steps[version->time_ms / 1000 - 1];

    (void)state;
    (void)err;
    if (++fx->reads == fx->stop_at_read) {
        fx->stop = true;
    }
    buf_add_text(bytes,
                 step.serial == BAD ? "{\"vers" : site_state(step.serial, step.lineage, "m").text);
    return ST_OK;
}

static int setup(void **state)
{
    static const struct source_driver driver = {
        .states = list_states, .versions = list_versions, .read = read_version};
    struct http_options options = {.listen = "127.0.0.1:0",
                                   .connections_max = 32,
                                   .request_timeout_ms = 60000,
                                   .idle_timeout_ms = 60000};
    struct fixture *fx = mem_alloc(sizeof(*fx));
    struct error err;

    site_setup((void **)&fx->site);
    assert_int_equal(http_server_start(&options, api_app(fx->site->node.api), &fx->server, &err),
                     ST_OK);
    setenv("TFLEDGER_URL", http_server_url(fx->server), 1);
    setenv("TFLEDGER_TOKEN", SITE_TOKEN, 1);
    settings_init(&fx->settings);
    assert_int_equal(settings_load(&fx->settings, FOR_CLIENT, &err), ST_OK);
    assert_int_equal(client_open(&fx->settings, &fx->client, &err), ST_OK);
    import_target_init(&fx->target, fx->client, NULL);
    fx->source = (struct source){&driver, fx};
    fx->ordered = true;
    *state = fx;
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fx = *state;

    migration_release(&fx->last);
    import_target_release(&fx->target);
    client_free(fx->client);
    settings_release(&fx->settings);
    http_server_stop(fx->server);
    site_teardown((void **)&fx->site);
    free(fx);
    return 0;
}

static void add(struct fixture *fx, int serial, const char *lineage)
{
    fx->steps[fx->count++] = (struct step){serial, lineage};
}

static void plan(struct fixture *fx, struct migration *migration)
{
    struct error err;

    migration_release(migration);
    *migration = (struct migration){.source = &fx->source,
                                    .target = &fx->target.target,
                                    .clock = &system_clock,
                                    .stop = &fx->stop};
    assert_int_equal(migration_plan(migration, &(struct naming){0}, &err), ST_OK);
}

static const char *run(struct fixture *fx, bool force)
{
    fx->reads = 0;
    fx->stop = false;
    plan(fx, &fx->last);
    fx->last.force = force;
    fx->last.is_named = fx->is_named;
    if (force) {
        migration_run(&fx->last, MIGRATION_PREVIEW);
    }
    migration_run(&fx->last, MIGRATION_WRITE);
    return outcome_name(fx->last.items[0].outcome);
}

/* Oldest first, as in "a1 - b2". */
static void assert_history(struct fixture *fx, const char *expected)
{
    SCOPED(buf) found = {0};

    site_call(fx->site, "GET", "/v1/states/app/-/versions", NULL);
    const json_t *rows = json_object_get(fx->site->json, "versions");
    for (size_t i = json_array_size(rows); i > 0; i--) {
        const json_t *row = json_array_get(rows, i - 1);

        buf_printf(&found, "%s%s%.0d", found.len > 0 ? " " : "", doc_text(row, "lineage", "-"),
                   (int)doc_number(row, "serial", 0));
    }
    assert_string_equal(buf_text(&found), expected);
}

static void a_history_keeps_its_order_and_a_rerun_reads_only_the_new(void **state)
{
    struct fixture *fx = *state;

    add(fx, DELETED, NULL);
    assert_string_equal(run(fx, false), "empty");
    add(fx, 7, "a");
    add(fx, 1, "b");
    add(fx, BAD, NULL);
    add(fx, DELETED, NULL);
    add(fx, 3, "a");
    assert_string_equal(run(fx, false), "imported");
    assert_int_equal(fx->last.items[0].skipped.count, 1);
    assert_history(fx, "a7 b1 - a3");
    assert_member(fx->site, "versions.3.original_time", "1970-01-01T00:00:02.000Z");

    assert_string_equal(run(fx, false), "unchanged");
    assert_int_equal(fx->reads, 0);
    add(fx, 4, "a");
    add(fx, 1, "c");
    assert_string_equal(run(fx, false), "imported");
    assert_int_equal(fx->reads, 2);
    assert_history(fx, "a7 b1 - a3 a4 c1");
}

static void a_run_goes_on_from_wherever_it_was_stopped(void **state)
{
    struct fixture *fx = *state;

    for (int serial = 1; serial <= 5; serial++) {
        add(fx, serial, "a");
    }
    fx->stop_at_read = 3;
    for (int i = 0; i < 3; i++) {
        assert_string_equal(run(fx, false), "failed");
        assert_int_equal(site_call(fx->site, "GET", "/state/app", NULL), 503);
    }
    assert_string_equal(run(fx, false), "imported");
    assert_history(fx, "a1 a2 a3 a4 a5");
}

static void a_bad_current_version_is_not_replaced_by_an_older_one(void **state)
{
    struct fixture *fx = *state;

    add(fx, 1, "a");
    add(fx, BAD, NULL);
    fx->ordered = false;
    assert_string_equal(run(fx, true), "failed");
    assert_history(fx, "");

    fx->ordered = true;
    assert_string_equal(run(fx, true), "failed");
    assert_contains(fx->last.items[0].message, "cut short");
    assert_int_equal(site_call(fx->site, "GET", "/state/app", NULL), 503);

    fx->count--;
    assert_string_equal(run(fx, false), "imported");
    assert_state(fx->site, "/state/app", 1, "a", "m");
}

static void without_an_order_serials_decide_but_the_last_is_current(void **state)
{
    struct fixture *fx = *state;

    fx->ordered = false;
    add(fx, 2, "a");
    add(fx, 9, "z");
    add(fx, 1, "a");
    add(fx, 2, "a");
    add(fx, 3, "a");
    add(fx, 3, "a");
    assert_string_equal(run(fx, false), "imported");
    assert_history(fx, "z9 a1 a2 a3");
    add(fx, 4, "a");
    assert_string_equal(run(fx, false), "imported");
    add(fx, 2, "a");
    assert_string_equal(run(fx, false), "failed");
    assert_history(fx, "z9 a1 a2 a3 a4");
}

static void a_state_that_moved_on_is_replaced_only_by_force(void **state)
{
    struct fixture *fx = *state;

    add(fx, 1, "a");
    assert_string_equal(run(fx, false), "imported");
    assert_int_equal(site_post(fx->site, "/state/app", 5, "a", "here"), 200);
    assert_string_equal(run(fx, false), "moved_on");
    add(fx, 2, "a");
    add(fx, 6, "a");
    assert_string_equal(run(fx, false), "failed");
    assert_contains(fx->last.items[0].message, "has moved on here");
    assert_string_equal(run(fx, true), "imported");
    assert_string_equal(run(fx, true), "unchanged");
    assert_history(fx, "a1 a5 a2 a6");
    assert_member(fx->site, "versions.1.forced", "true");
}

static void force_puts_back_a_state_that_only_moved_on_if_it_is_named(void **state)
{
    struct fixture *fx = *state;

    add(fx, 1, "a");
    assert_string_equal(run(fx, false), "imported");
    assert_int_equal(site_post(fx->site, "/state/app", 5, "a", "here"), 200);
    assert_string_equal(run(fx, true), "moved_on");
    assert_history(fx, "a1 a5");
    fx->is_named = true;
    assert_string_equal(run(fx, true), "imported");
    assert_history(fx, "a1 a5 a1");
}

static void force_replaces_only_the_version_that_was_announced(void **state)
{
    struct fixture *fx = *state;

    add(fx, 1, "a");
    add(fx, 2, "a");
    assert_int_equal(site_post(fx->site, "/state/app", 5, "b", "here"), 200);
    plan(fx, &fx->last);
    fx->last.force = true;
    migration_run(&fx->last, MIGRATION_PREVIEW);
    assert_int_equal(fx->last.items[0].brought, 2);
    assert_int_equal(fx->last.items[0].announced, 1);
    assert_int_equal(site_post(fx->site, "/state/app", 6, "b", "meanwhile"), 200);
    migration_run(&fx->last, MIGRATION_WRITE);
    assert_contains(fx->last.items[0].message, "has changed since");
    assert_history(fx, "b5 b6");
}

static const char *dry_run(struct fixture *fx)
{
    migration_run(&fx->last, MIGRATION_DRY_RUN);
    return outcome_name(fx->last.items[0].outcome);
}

static void a_dry_run_gives_the_result_of_a_run(void **state)
{
    struct fixture *fx = *state;
    SCOPED(grants) none = {0};

    add(fx, BAD, NULL);
    add(fx, 1, "a");
    plan(fx, &fx->last);
    assert_string_equal(dry_run(fx), "imported");
    assert_int_equal(fx->last.items[0].skipped.count, 1);
    assert_history(fx, "");
    fx->last.grants = &none;
    assert_string_equal(dry_run(fx), "failed");
    assert_string_equal(run(fx, false), "imported");
    assert_string_equal(dry_run(fx), "unchanged");
    add(fx, 2, "a");
    assert_int_equal(site_lock(fx->site, "LOCK", "/state/app", "A"), 200);
    assert_string_equal(dry_run(fx), "failed");
    assert_contains(fx->last.items[0].message, "has locked it here");
}

/* A stack that has switched need not have written here yet when its old state is cleared away. */
static void a_later_delete_at_the_source_needs_force(void **state)
{
    struct fixture *fx = *state;

    add(fx, 1, "a");
    assert_string_equal(run(fx, false), "imported");
    add(fx, DELETED, NULL);
    assert_string_equal(run(fx, false), "failed");
    assert_contains(fx->last.items[0].message, "deleted at the source");
    assert_state(fx->site, "/state/app", 1, "a", "m");
    assert_string_equal(run(fx, true), "imported");
    assert_history(fx, "a1 -");
}

static void a_source_may_have_dropped_what_was_brought(void **state)
{
    struct fixture *fx = *state;

    add(fx, 1, "a");
    assert_string_equal(run(fx, false), "imported");
    add(fx, 2, "a");
    add(fx, 3, "a");
    fx->first = 1;
    assert_string_equal(run(fx, false), "imported");
    add(fx, 9, "b");
    fx->first = 3;
    assert_string_equal(run(fx, false), "failed");
    assert_history(fx, "a1 a2 a3");
}

static void *run_rival(void *migration)
{
    migration_run(migration, MIGRATION_WRITE);
    return NULL;
}

static void racing_runs_make_no_duplicates(void **state)
{
    struct fixture *fx = *state;
    SCOPED(migration) rival = {0};
    pthread_t thread;

    for (int serial = 1; serial <= 9; serial++) {
        add(fx, serial, "a");
    }
    plan(fx, &rival);
    plan(fx, &fx->last);
    assert_int_equal(pthread_create(&thread, NULL, run_rival, &rival), 0);
    migration_run(&fx->last, MIGRATION_WRITE);
    pthread_join(thread, NULL);
    assert_int_equal(rival.versions_done + fx->last.versions_done, 9);
    assert_history(fx, "a1 a2 a3 a4 a5 a6 a7 a8 a9");
}

static enum status read_garbled(void *self, const struct name *name, int64_t number,
                                struct buf *bytes, struct error *err)
{
    (void)self;
    (void)name;
    (void)number;
    (void)err;
    buf_add_text(bytes, "{}");
    return ST_OK;
}

static void what_reads_back_otherwise_fails(void **state)
{
    struct fixture *fx = *state;

    add(fx, 1, "a");
    fx->target.target.read = read_garbled;
    assert_string_equal(run(fx, false), "failed");
    assert_contains(fx->last.items[0].message, "differs from what was sent");
}

#define runner_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        runner_test(a_history_keeps_its_order_and_a_rerun_reads_only_the_new),
        runner_test(a_run_goes_on_from_wherever_it_was_stopped),
        runner_test(a_bad_current_version_is_not_replaced_by_an_older_one),
        runner_test(without_an_order_serials_decide_but_the_last_is_current),
        runner_test(a_state_that_moved_on_is_replaced_only_by_force),
        runner_test(force_puts_back_a_state_that_only_moved_on_if_it_is_named),
        runner_test(force_replaces_only_the_version_that_was_announced),
        runner_test(a_dry_run_gives_the_result_of_a_run),
        runner_test(a_later_delete_at_the_source_needs_force),
        runner_test(a_source_may_have_dropped_what_was_brought),
        runner_test(racing_runs_make_no_duplicates),
        runner_test(what_reads_back_otherwise_fails),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
