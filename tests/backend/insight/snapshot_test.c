/* The index's requests to the store, and its snapshot. */
#include <unistd.h>

#include "backend/insight/index/snapshot.h"
#include "backend/journal/feed_notice.h"
#include "backend/journal/keys.h"
#include "base/file.h"
#include "tests/support/dice.h"
#include "tests/support/packed_text.h"
#include "tests/support/site_resources.h"
#include "tests/support/unit.h"

#define LIST "/v1/states?refusals=true&all=true"
#define SEARCH "/v1/search?q=i-"
#define AUDIT "/v1/audit?limit=1000"
#define APP "/v1/states/app/-"

static const char *const first_pages[] = {LIST, SEARCH, AUDIT};

static void put_numbered(struct site *site, int64_t state, int64_t id)
{
    SCOPED_FREE char *target = mem_printf("/state/s%03d", (int)state);
    SCOPED_FREE char *resources = mem_printf("a=i-%d b=i-shared%d", (int)id, (int)state / 2);

    site_put_resources(site, target, resources);
}

static void save(struct site *site)
{
    struct error err;

    assert_int_equal(index_save(site->node.index, &err), ST_OK);
}

static unsigned requests_of(struct site *site, const char *target)
{
    site->faults.store_calls = 0;
    assert_int_equal(site_call(site, "GET", target, NULL), 200);
    return site->faults.store_calls;
}

static unsigned requests_of_new_node(struct site *site)
{
    unsigned requests = 0;

    site_restart(site);
    for (size_t i = 0; i < COUNT_OF(first_pages); i++) {
        requests += requests_of(site, first_pages[i]);
    }
    return requests;
}

static void assert_warm_pages_are_cheap(struct site *site)
{
    static const char *const newest[] = {"states.0.version", "resources.0.version",
                                         "entries.0.version"};

    for (size_t i = 0; i < COUNT_OF(first_pages); i++) {
        site_switch(site);
        put_numbered(site, 0, (int64_t)i);
        assert_int_equal(site_call(site, "GET", "/v1/states/s000", NULL), 200);
        struct site_text version = site_member(site, "version");
        site_switch(site);
        site->time.now_ms += 5000;
        assert_in_range(requests_of(site, first_pages[i]), 1, 5);
        assert_member(site, newest[i], version.text);
    }
    assert_in_range(requests_of(site, "/v1/audit/positions"), 1, 5);
    assert_in_range(requests_of(site, "/v1/states?prefix=s00"), 1, 5);
    assert_int_equal(site_call(site, "GET", AUDIT "&actor=nobody", NULL), 404);
    site->faults.store_calls = 0;
    assert_int_equal(site_call(site, "GET", AUDIT "&actor=nobody", NULL), 404);
    assert_in_range(site->faults.store_calls, 1, 15);
}

static void requests_do_not_grow_with_the_states(void **state)
{
    struct site *site = *state;
    static const int sizes[] = {12, 120};
    unsigned cold[COUNT_OF(sizes)];

    site_add_key(site);
    for (size_t size = 0; size < COUNT_OF(sizes); size++) {
        for (int i = 0; i < 2 * sizes[size]; i++) {
            put_numbered(site, i / 2, i);
        }
        assert_int_equal(site_post(site, "/state/s001", 1, "other", "x"), 412);
        save(site);
        cold[size] = requests_of_new_node(site);
        assert_in_range(cold[size], 1, 40);
        assert_warm_pages_are_cheap(site);
    }
    /* Threads that run side by side may each repeat a check that is made once a second. */
    assert_in_range(cold[1], 1, cold[0] + 3);
    assert_reads(site, LIST, "states.1.waiting_refusals", "1");
    assert_member(site, "next", "s099");
    assert_reads(site, LIST "&after=s099", "states.0.name", "s100");
    assert_in_range(requests_of(site, LIST "&limit=1000"), 1, 5);
    assert_member(site, "states.#", "120");
    assert_member(site, "next", "null");
    assert_reads(site, LIST "&limit=2", "next", "s001");
    site_put_resources(site, "/state/team/a", "a=i-1");
    site_put_resources(site, "/state/team/b", "a=i-2");
    assert_reads(site, "/v1/workspaces?limit=1", "next", "team/a");
    assert_int_equal(site_call(site, "GET", LIST "&limit=all", NULL), 400);
    site_switch(site);
    assert_int_equal(site_call(site, "POST", "/v1/states/s000/-/hold", "{\"reason\":\"r\"}"), 200);
    site_switch(site);
    assert_reads(site, LIST, "states.0.freeze.name", "s000");
}

struct slow_sweep {
    struct site *site;
    _Atomic unsigned requests_before_feed;
};

static void note_read_of_feed(void *self)
{
    struct slow_sweep *sweep = self;

    sweep->requests_before_feed = sweep->site->faults.store_calls;
}

static void let_a_minute_pass(void *self)
{
    struct slow_sweep *sweep = self;

    sweep->site->time.now_ms += 60000;
    sweep->site->faults.interrupt = note_read_of_feed;
    sweep->site->faults.interrupt_at = "read_feed";
}

/* Otherwise the feed would drop notes that the thread has not read, and another sweep be due. */
static void the_thread_reads_the_feed_during_a_long_backlog(void **state)
{
    enum {
        STATES = 40
    };
    struct site *site = *state;
    struct slow_sweep sweep = {.site = site};
    struct index_options options = site->index_options;

    for (int i = 0; i < STATES; i++) {
        put_numbered(site, i, i);
    }
    options.ledger = site->node.ledger;
    options.has_thread = true;
    options.db.store_id = "store";
    site->faults =
        (struct faults){.interrupt_at = "list", .interrupt = let_a_minute_pass, .self = &sweep};
    struct index *index = index_new(&options);
    while (sweep.requests_before_feed == 0) {
        clock_sleep_ms(&system_clock, 5);
    }
    assert_true(index_free(index));
    assert_in_range(sweep.requests_before_feed, 1, STATES);
}

static void only_parts_that_differ_are_written(void **state)
{
    struct site *site = *state;

    for (int i = 0; i < 20; i++) {
        put_numbered(site, i, i);
    }
    save(site);
    put_numbered(site, 3, 100);
    site->faults = (struct faults){.only_writes = true};
    save(site);
    assert_int_equal(site->faults.calls, 2);
    site_switch(site);
    site->faults.calls = 0;
    save(site);
    assert_int_equal(site->faults.calls, 1);
}

static bool snapshot_holds(struct site *site, const char *text)
{
    bool holds = false;

    for (int part = 0; part < INDEX_PARTS; part++) {
        SCOPED(sealed_object) object = {0};
        SCOPED(buf) rows = {0};
        struct error err;

        sealed_object_read(ledger_journals(site->node.ledger), part_name(part).text, &object, &err);
        if (object.body != NULL) {
            body_add_to(object.body, &rows);
        }
        holds |= packed_text_occurs(buf_span(&rows), text);
    }
    return holds;
}

static void a_purge_a_prune_and_a_rename_reach_the_snapshot(void **state)
{
    static const char *const removals[][2] = {
        {APP "/purge", "{\"version\":1}"},
        {APP "/prune", "{\"keep_versions\":1}"},
        {APP "/rename", "{\"to\":\"renamed\"}"},
    };
    struct site *site = *state;

    for (int i = 0; i < 20; i++) {
        put_numbered(site, i, i);
    }
    for (size_t i = 0; i < COUNT_OF(removals); i++) {
        site_put_resources(site, "/state/app", "a=i-leaked");
        save(site);
        assert_true(snapshot_holds(site, "i-leaked"));
        site_put_resources(site, "/state/app", "a=i-later");
        site_put_resources(site, "/state/app", "a=i-clean");
        site->time.now_ms += 30 * 24 * 3600 * INT64_C(1000);
        assert_int_equal(site_call(site, "POST", removals[i][0], removals[i][1]), 200);
        assert_false(snapshot_holds(site, "i-leaked"));
        assert_in_range(requests_of_new_node(site), 1, 70);
        assert_reads(site, "/v1/search?q=i-clean", "resources.#", "1");
    }
}

static void a_slow_node_cannot_write_purged_instances_back(void **state)
{
    struct site *site = *state;
    struct error err;

    site_put_resources(site, "/state/app", "a=i-leaked");
    assert_reads(site, SEARCH, "resources.#", "1");
    site_switch(site);
    site_put_resources(site, "/state/app", "a=i-clean");
    assert_int_equal(site_call(site, "POST", APP "/purge", "{\"version\":1}"), 200);
    site_switch(site);

    struct effort effort = effort_start(site->node.index, FAILURES_RETRIED, 0);
    assert_int_equal(snapshot_save(&effort, 0, &err), ST_OK);
    assert_true(snapshot_holds(site, "states/app/versions"));
    assert_false(snapshot_holds(site, "i-leaked"));
    site_restart(site);
    assert_reads(site, SEARCH, "resources.0.id", "i-clean");
}

static void a_rekey_leaves_no_part_under_the_old_key(void **state)
{
    struct site *site = *state;
    struct error err;

    site_add_key(site);
    put_numbered(site, 0, 0);
    save(site);
    site_add_key(site);
    struct journals *journals = ledger_journals(site->node.ledger);
    assert_int_equal(sealed_objects_rekey(journals, &err), ST_OK);
    for (int part = 0; part < INDEX_PARTS; part++) {
        SCOPED(sealed_object) object = {0};

        assert_int_equal(sealed_object_read(journals, part_name(part).text, &object, &err), ST_OK);
        assert_string_equal(object.key.text, keys_current(site->keys).text);
    }
    assert_in_range(requests_of_new_node(site), 1, 40);
}

static void a_snapshot_that_is_newer_than_the_store_is_not_believed(void **state)
{
    struct site *site = *state;

    for (int i = 0; i < 6; i++) {
        put_numbered(site, i % 3, i);
    }
    save(site);
    site_remove(site, "states/s001/versions/0000000002.zst");
    site_remove(site, "states/s002/versions/0000000002.zst");
    site_restart(site);
    assert_reads(site, AUDIT "&kind=write", "entries.#", "4");
    assert_reads(site, LIST, "states.0.version", "2");
    assert_member(site, "states.1.kind", "damaged");
    assert_reads(site, SEARCH, "index.pending", "[\"s001\",\"s002\"]");
    assert_member(site, "resources.#", "2");
}

static void a_list_shows_what_any_node_knows_to_be_wrong(void **state)
{
    struct site *site = *state;

    for (int i = 0; i < 6; i++) {
        put_numbered(site, i / 2, i);
    }
    save(site);
    site_flip_bit(site, "states/s000/versions/0000000002.zst", 20);
    site_switch(site);
    assert_int_equal(site_call(site, "GET", "/state/s000", NULL), 500);
    site_switch(site);
    assert_reads(site, LIST, "states.0.kind", "damaged");
    site_flip_bit(site, "states/s000/versions/0000000002.zst", 20);
    assert_reads(site, LIST, "states.0.kind", "write");

    site_remove(site, "states/s001/versions/0000000002.zst");
    site_switch(site);
    assert_int_not_equal(site_call(site, "GET", "/state/s001", NULL), 200);
    site_switch(site);
    assert_reads(site, LIST, "states.1.kind", "damaged");
    assert_contains(site_member(site, "states.1.message").text, "back in time");
}

/* One of the calls that fail is the one for the notice. */
static void a_failed_call_does_not_hide_a_write_without_a_note(void **state)
{
    struct site *site = *state;

    for (unsigned nth = 1; nth <= 8; nth++) {
        SCOPED_FREE char *count = mem_printf("%u", nth);

        assert_int_equal(site_call(site, "GET", AUDIT, NULL), 200);
        site_switch(site);
        site->faults.down[FAULTY_LOCKS] = true;
        site_post(site, "/state/app", nth, "lineage", "unnoted");
        site->faults.down[FAULTY_LOCKS] = false;
        feed_notice_refresh(ledger_journals(site->node.ledger));
        site_switch(site);

        site->faults.nth = site->faults.calls + (nth + 1) / 2;
        assert_reads(site, AUDIT "&prefix=app", "entries.#", count);
        site->faults.nth = 0;
    }
}

/* Without the member that says when it was made. */
static char *answer_to(struct site *site, const char *target)
{
    struct buf text = {0};

    assert_int_equal(site_call(site, "GET", target, NULL), 200);
    json_object_del(json_object_get(site->json, "index"), "swept");
    doc_dump(site->json, &text);
    return buf_detach(&text);
}

/* To a node with another store's ID, the snapshot is of no use, so it reads the store itself. */
static void assert_answers_as_a_scan(struct site *site)
{
    static const char *const targets[] = {LIST,  "/v1/states",         SEARCH, "/v1/duplicates",
                                          AUDIT, "/v1/audit/positions"};
    struct node following = site->node;
    struct node scanning = {0};

    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        SCOPED_FREE char *followed = answer_to(site, targets[i]);

        site->node = scanning;
        if (i == 0) {
            site->index_options.db.store_id = "another";
            site_restart(site);
            site->index_options.db.store_id = "site";
        }
        SCOPED_FREE char *scanned = answer_to(site, targets[i]);
        scanning = site->node;
        site->node = following;
        assert_string_equal(followed, scanned);
    }
    assert_true(node_release(&scanning));
}

static void change_a_state(struct site *site, struct dice *dice, int step)
{
    int64_t number = dice_between(dice, 0, 7);
    SCOPED_FREE char *state = mem_printf("/state/s%03d", (int)number);
    SCOPED_FREE char *prune = mem_printf("/v1/states/s%03d/-/prune", (int)number);

    put_numbered(site, number, step);
    if (dice_one_in(dice, 5)) {
        assert_int_equal(site_post(site, state, 1, "other", "x"), 412);
    } else if (dice_one_in(dice, 5)) {
        assert_int_equal(site_call(site, "DELETE", state, NULL), 200);
    } else if (dice_one_in(dice, 4)) {
        assert_int_equal(site_call(site, "POST", prune, "{\"keep_versions\":1}"), 200);
    }
}

/* `kept` has an earlier content of each part and of the manifest. */
static void spoil_the_snapshot(struct site *site, struct dice *dice, struct buf *kept)
{
    int part = (int)dice_between(dice, 0, INDEX_PARTS + 3);
    part = part < INDEX_PARTS ? part : INDEX_PARTS;
    SCOPED_FREE char *key = mem_printf(
        SEALED_FOLDER "/%s", part < INDEX_PARTS ? part_name(part).text : SNAPSHOT_MANIFEST);
    SCOPED(store_object) stored = {0};
    struct error err;

    if (store_get(site->store, key, STORE_WHOLE, &stored, &err) != ST_OK) {
        return;
    }
    if (kept[part].len > 0) {
        assert_int_equal(store_replace(site->store, key, stored.tag, buf_span(&kept[part]), &err),
                         ST_OK);
        buf_release(&kept[part]);
    } else if (dice_one_in(dice, 4)) {
        site_remove(site, key);
    } else if (dice_one_in(dice, 3)) {
        site_flip_bit(site, key, (long)dice_between(dice, 0, (int64_t)stored.bytes.len - 1));
    } else {
        buf_move(&kept[part], &stored.bytes);
    }
}

static void save_perhaps_in_part(struct site *site, struct dice *dice)
{
    struct error err;

    site->faults = (struct faults){
        .nth = (unsigned)dice_between(dice, 0, 6), .only_writes = true, .for_good = true};
    index_save(site->node.index, &err);
    site->faults = (struct faults){0};
}

static void a_following_node_answers_as_a_scan_whatever_is_lost(void **state)
{
    const char *seed = getenv("SEED");
    struct site *site = *state;
    struct dice dice = dice_seeded(seed != NULL ? strtol(seed, NULL, 10) : 1, 0);
    SCOPED_FREE char *feed = site_path(site, "locks/feed");
    struct buf kept[INDEX_PARTS + 1] = {0};

    site_add_key(site);
    for (int step = 0; step < 200; step++) {
        int64_t choice = dice_between(&dice, 0, 19);

        if (choice < 6) {
            change_a_state(site, &dice, step);
        } else if (choice < 10) {
            spoil_the_snapshot(site, &dice, kept);
        } else if (choice < 13) {
            save_perhaps_in_part(site, &dice);
        } else if (choice < 15) {
            site_switch(site);
        } else if (choice < 19) {
            if (choice < 17) {
                site_restart(site);
            }
            assert_answers_as_a_scan(site);
        } else if (dice_one_in(&dice, 2)) {
            unlink(feed);
        } else {
            site->faults.down[FAULTY_LOCKS] = true;
            assert_answers_as_a_scan(site);
            site->faults.down[FAULTY_LOCKS] = false;
        }
    }
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        buf_release(&kept[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(requests_do_not_grow_with_the_states),
        site_test(the_thread_reads_the_feed_during_a_long_backlog),
        site_test(only_parts_that_differ_are_written),
        site_test(a_purge_a_prune_and_a_rename_reach_the_snapshot),
        site_test(a_slow_node_cannot_write_purged_instances_back),
        site_test(a_rekey_leaves_no_part_under_the_old_key),
        site_test(a_snapshot_that_is_newer_than_the_store_is_not_believed),
        site_test(a_list_shows_what_any_node_knows_to_be_wrong),
        site_test(a_failed_call_does_not_hide_a_write_without_a_note),
        site_test(a_following_node_answers_as_a_scan_whatever_is_lost),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
