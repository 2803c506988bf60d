/* Purge, pin and prune, through their routes. */
#include <inttypes.h>

#include "backend/journal/rekey.h"
#include "backend/ledger/retention/prune.h"
#include "backend/ledger/retention/schedule.h"
#include "tests/support/sections.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define S "/v1/states/app/-"
#define VERSIONS "states/app/versions"
#define FIRST VERSIONS "/0000000001.zst"
#define ONE "{\"version\":1}"
#define KEEP_ONE "{\"keep_versions\":1}"
#define DAY_MS INT64_C(86400000)

static unsigned post(struct site *site, const char *action, const char *body)
{
    SCOPED_FREE char *target = mem_printf(S "/%s", action);

    return site_call(site, "POST", target, body);
}

#define assert_posts(site, action, body, path, expected)                                           \
    do {                                                                                           \
        assert_int_equal(post(site, action, body), 200);                                           \
        assert_member(site, path, expected);                                                       \
    } while (0)

static void write_to(struct site *site, const char *target, int64_t first, int64_t last)
{
    for (int64_t serial = first; serial <= last; serial++) {
        SCOPED_FREE char *mark = mem_printf("mark-%" PRId64, serial);

        assert_int_equal(site_post(site, target, serial, "a", mark), 200);
    }
}

static void write_versions(struct site *site, int64_t first, int64_t last)
{
    write_to(site, "/state/app", first, last);
}

static unsigned read_first(struct site *site)
{
    return site_call(site, "GET", "/state/app?version=1", NULL);
}

static void assert_verifies(struct site *site)
{
    assert_reads(site, "/v1/verify?journal=" VERSIONS, "findings", "[]");
    assert_reads(site, "/v1/verify?journal=states/app/events", "findings", "[]");
}

static void assert_first_is_bare(struct site *site)
{
    SCOPED(store_object) object = {0};
    SCOPED(entry) entry = {0};
    struct error err;

    assert_int_equal(store_get(site->store, FIRST, STORE_WHOLE, &object, &err), ST_OK);
    entry_decode(VERSIONS, 1, buf_span(&object.bytes), &entry);
    assert_int_equal(entry.header.len, object.bytes.len);
    /* `record` and `purged`; with a key, also the three members of the MAC. */
    assert_int_equal(json_object_size(entry.seal), site->keys == NULL ? 2 : 5);
    assert_non_null(json_object_get(entry.seal, "purged"));
}

static void a_purged_version_is_gone_on_every_node_and_keeps_its_record(void **state)
{
    struct site *site = *state;

    site->ledger_options.head_cache_bytes = 1 << 20;
    site_restart(site);
    write_versions(site, 1, 1);
    assert_int_equal(read_first(site), 200);
    site_switch(site);
    write_versions(site, 2, 2);
    assert_int_equal(site_call(site, "GET", S "/diff", NULL), 200);
    assert_posts(site, "purge", "{\"version\":1,\"reason\":\"leak\"}", "event", "1");
    assert_member(site, "warning", "(none)");
    assert_first_is_bare(site);
    for (int node = 0; node < 2; node++) {
        assert_refused(site, site_call(site, "GET", S "/diff", NULL), 410, "purged");
        assert_refused(site, read_first(site), 410, "purged");
        assert_refused(site, post(site, "rollback", ONE), 410, "purged");
        assert_refused(site, post(site, "pin", ONE), 410, "purged");
        assert_posts(site, "purge", ONE, "event", "1");
        site_switch(site);
    }
    assert_reads(site, S "/versions", "versions.1.purged.kind", "purge");
    assert_member(site, "versions.1.serial", "1");
    assert_reads(site, S "/events", "events.#", "1");
    assert_member(site, "events.0.reason", "leak");
    assert_member(site, "events.0.of_version", "1");
    assert_verifies(site);
}

static void what_may_not_be_purged_stays(void **state)
{
    static const char *const bad[] = {"{}", "{\"version\":1,\"refusal\":1}",
                                      "{\"version\":1,\"dry_run\":\"yes\"}",
                                      "{\"version\":1,\"dryrun\":true}"};
    struct site *site = *state;

    assert_refused(site, post(site, "purge", ONE), 404, "no_state");
    write_versions(site, 1, 1);
    assert_refused(site, post(site, "purge", ONE), 409, "protected");
    write_versions(site, 2, 2);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_refused(site, post(site, "purge", bad[i]), 400, "bad_request");
    }
    assert_refused(site, post(site, "purge?dry_run=true", ONE), 400, "bad_request");
    assert_refused(site, post(site, "purge", "{\"version\":3}"), 404, "no_version");
    assert_posts(site, "purge", "{\"version\":1,\"dry_run\":true}", "event", "(none)");
    assert_int_equal(site_lock(site, "LOCK", "/state/app", "A"), 200);
    assert_refused(site, post(site, "purge", ONE), 423, "locked");
    assert_int_equal(site_lock(site, "UNLOCK", "/state/app", "A"), 200);
    assert_reads(site, S "/events", "events.#", "0");

    assert_posts(site, "pin", ONE, "changed", "true");
    assert_posts(site, "pin", ONE, "changed", "false");
    assert_refused(site, post(site, "purge", "{\"refusal\":1}"), 404, "no_refusal");
    assert_int_equal(site_post(site, "/state/app", 1, "a", "late"), 409);
    site_switch(site);
    assert_reads(site, S "/versions", "versions.1.pinned", "true");
    assert_refused(site, post(site, "purge", ONE), 409, "protected");
    assert_int_equal(read_first(site), 200);
    assert_posts(site, "unpin", ONE, "changed", "true");
    site_switch(site);
    assert_int_equal(post(site, "purge", ONE), 200);
}

static void copies_are_named_whatever_their_serial(void **state)
{
    struct site *site = *state;

    write_versions(site, 8, 9);
    assert_int_equal(site_post(site, "/state/app", 8, "a", "mark-8"), 409);
    assert_int_equal(site_post(site, "/state/app", 8, "a", "mark-x"), 409);
    assert_posts(site, "rollback", ONE, "serial", "10");
    assert_posts(site, "adopt", "{\"refusal\":2}", "version", "4");
    assert_posts(site, "adopt", "{\"refusal\":1}", "version", "5");
    assert_int_equal(site_post(site, "/state/app", 100, "a", "mark-8"), 200);

    assert_posts(site, "purge", "{\"version\":3,\"dry_run\":true}", "copies",
                 "{\"refusals\":[1],\"versions\":[1,5,6]}");
    assert_posts(site, "purge", ONE, "copies", "{\"refusals\":[1],\"versions\":[3,5,6]}");
    assert_posts(site, "purge", "{\"refusal\":1}", "copies",
                 "{\"refusals\":[],\"versions\":[3,5,6]}");
    assert_posts(site, "purge", ONE, "copies.versions", "[3,5,6]");
    assert_member(site, "copies.refusals", "[]");
}

static void a_purged_refusal_cannot_be_adopted_and_is_kept_anew(void **state)
{
    struct site *site = *state;

    write_versions(site, 2, 2);
    assert_int_equal(site_post(site, "/state/app", 1, "a", "leak"), 409);
    assert_posts(site, "purge", "{\"refusal\":1}", "event", "2");
    assert_refused(site, site_call(site, "GET", S "/refusals/1/body", NULL), 410, "purged");
    assert_refused(site, post(site, "adopt", "{\"refusal\":1}"), 410, "purged");
    assert_reads(site, S "/refusals", "refusals.0.purged.event", "2");
    assert_reads(site, S "/why", "advice.0.command", "tfledger events app");
    assert_verifies(site);
    assert_int_equal(site_post(site, "/state/app", 1, "a", "leak"), 409);
    assert_member(site, "refusal", "3");
}

static void a_damaged_body_is_purged_and_followed_through_its_rollbacks(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 2);
    assert_int_equal(post(site, "rollback", ONE), 200);
    site_flip_bit(site, FIRST, -5);
    assert_posts(site, "purge", ONE, "copies.versions", "[3]");
    assert_member(site, "copies.incomplete", "true");
    assert_first_is_bare(site);
    assert_verifies(site);
}

static enum status forge_removal(void *note, const struct entry *entry, struct buf *object,
                                 struct replacement *replacement, struct error *err)
{
    (void)entry;
    (void)object;
    (void)err;
    *replacement = (struct replacement){.wanted = true, .notes = doc_parse(span_of(note))};
    return ST_OK;
}

static void verify_reports_a_body_removed_without_its_event(void **state)
{
    static const char *const forgeries[][2] = {
        {"{}", "damaged"},
        {"{\"purged\":{}}", "unrecorded"},
        {"{\"purged\":{\"event\":1}}", "unrecorded"},
        {"{\"purged\":{\"event\":2}}", "unrecorded"},
    };
    struct site *site = *state;
    struct journals *journals = journals_new(site->store, &site->time.clock, 0);
    struct error err;

    write_versions(site, 1, 3);
    assert_posts(site, "purge", "{\"version\":2}", "event", "1");
    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        assert_int_equal(
            journal_replace(journals, VERSIONS, 1, forge_removal, (void *)forgeries[i][0], &err),
            ST_OK);
        assert_reads(site, "/v1/verify?journal=" VERSIONS, "findings.#", "1");
        assert_member(site, "findings.0.kind", forgeries[i][1]);
        assert_member(site, "findings.0.number", "1");
    }
    journals_free(journals);
}

static void note_problem(void *self, const char *message)
{
    (void)self;
    fail_msg("%s", message);
}

static void note_progress(void *self, const struct rekey_tally *tally)
{
    (void)self;
    (void)tally;
}

static void rekey(void *self)
{
    struct site *site = self;
    const struct keys *keys = site->ledger_options.keys;
    struct journals *journals = journals_new(site->store, &site->time.clock, 0);
    struct rekey_watcher watcher = {note_problem, note_progress, NULL};
    struct rekey_tally tally = {0};
    struct error err;

    journals_use_keys(journals, keys);
    assert_int_equal(rekey_store(journals, false, &watcher, &tally, &err), ST_OK);
    journals_free(journals);
}

static void interrupt(struct site *site, const char *call, void (*action)(void *self))
{
    site->faults = (struct faults){.interrupt_at = call, .interrupt = action, .self = site};
}

static void an_encrypted_body_is_purged_beside_a_rekey_and_stays_purged(void **state)
{
    struct site *site = *state;

    site_add_key(site);
    write_versions(site, 1, 2);
    assert_int_equal(post(site, "rollback", ONE), 200);
    site_add_key(site);
    interrupt(site, "replace", rekey);
    assert_posts(site, "purge", ONE, "copies.versions", "[3]");
    assert_null(site->faults.interrupt_at);
    site_add_key(site);
    rekey(site);
    assert_first_is_bare(site);
    assert_verifies(site);
}

static void pin_elsewhere(void *site)
{
    site_switch(site);
    assert_int_equal(post(site, "pin", ONE), 200);
    site_switch(site);
}

static void prune_elsewhere(void *site)
{
    site_switch(site);
    assert_int_equal(post(site, "prune", KEEP_ONE), 200);
    site_switch(site);
}

static void fail_to_roll_back_or_pin(void *self)
{
    struct site *site = self;

    site_switch(site);
    assert_refused(site, post(site, "rollback", ONE), 423, "locked");
    assert_refused(site, post(site, "pin", ONE), 410, "purged");
    site_switch(site);
}

static void a_pin_that_lands_first_wins(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 4);
    interrupt(site, "create", pin_elsewhere);
    assert_refused(site, post(site, "purge", ONE), 409, "protected");
    assert_int_equal(post(site, "unpin", ONE), 200);
    interrupt(site, "create", pin_elsewhere);
    assert_posts(site, "prune", KEEP_ONE, "versions", "[[2,2]]");
    assert_int_equal(read_first(site), 200);
}

static void a_purge_on_record_wins(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 2);
    interrupt(site, "replace", fail_to_roll_back_or_pin);
    assert_posts(site, "purge", ONE, "event", "1");
    assert_null(site->faults.interrupt_at);
}

static void two_nodes_prune_once(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 4);
    interrupt(site, "create", prune_elsewhere);
    assert_posts(site, "prune", KEEP_ONE, "count", "0");
    assert_reads(site, S "/events", "events.#", "1");
    assert_verifies(site);
}

static void prune_spares_what_it_must(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 4);
    assert_int_equal(site_post(site, "/state/app", 1, "a", "refused"), 409);
    assert_int_equal(site_call(site, "DELETE", "/state/app", NULL), 200);
    write_versions(site, 6, 9);
    assert_int_equal(post(site, "pin", "{\"version\":2}"), 200);
    assert_refused(site, post(site, "pin", "{\"version\":5}"), 404, "no_version");
    assert_refused(site, post(site, "prune", "{}"), 400, "bad_request");
    assert_refused(site, post(site, "prune", "{\"keep_versions\":0}"), 400, "bad_request");
    assert_refused(site, post(site, "prune", "{\"keep_age\":\"0\"}"), 400, "bad_request");
    assert_posts(site, "prune", "{\"keep_versions\":1,\"dry_run\":true}", "versions",
                 "[[1,1],[3,3],[6,7]]");
    assert_int_equal(read_first(site), 200);
    assert_posts(site, "prune", "{\"keep_versions\":1,\"up_to\":6}", "versions",
                 "[[1,1],[3,3],[6,6]]");
    assert_posts(site, "prune", KEEP_ONE, "versions", "[[7,7]]");
    assert_refused(site, read_first(site), 410, "purged");
    assert_state(site, "/state/app?version=2", 2, "a", "mark-2");
    assert_state(site, "/state/app?version=4", 4, "a", "mark-4");
    assert_state(site, "/state/app", 9, "a", "mark-9");
    assert_state(site, S "/refusals/1/body", 1, "a", "refused");
    assert_int_equal(post(site, "unpin", "{\"version\":2}"), 200);
    assert_posts(site, "prune", KEEP_ONE, "versions", "[[2,2]]");
    assert_verifies(site);
}

static void a_version_goes_only_beyond_every_limit(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 3);
    site->time.now_ms += 10 * DAY_MS;
    write_versions(site, 4, 7);
    assert_posts(site, "prune", "{\"keep_versions\":1,\"keep_age\":\"10d\"}", "count", "0");
    assert_posts(site, "prune", "{\"keep_versions\":6,\"keep_age\":\"9d\"}", "versions", "[[1,1]]");
    assert_posts(site, "prune", "{\"keep_versions\":1,\"keep_age\":\"9d\"}", "versions", "[[2,2]]");
    site->time.now_ms += 10 * DAY_MS;
    assert_posts(site, "prune", "{\"keep_age\":\"9d\"}", "versions", "[[3,5]]");
}

static void the_version_before_an_accident_is_young_however_old_its_write(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 2);
    site->time.now_ms += 400 * DAY_MS;
    write_versions(site, 3, 4);
    assert_posts(site, "prune", "{\"keep_age\":\"9d\"}", "versions", "[[1,1]]");
    assert_int_equal(post(site, "rollback", "{\"version\":2}"), 200);
}

static void imported_history_ages_from_its_import(void **state)
{
    struct site *site = *state;

    for (int i = 0; i < 3; i++) {
        SCOPED_FREE char *target =
            mem_printf(S "/import?source=s&id=%d&expect=%d&time=2001-01-01T00:00:00Z", i, i);

        assert_int_equal(site_post(site, target, i, "a", "old"), 200);
    }
    assert_posts(site, "prune", "{\"keep_age\":\"9d\"}", "count", "0");
    site->time.now_ms += 10 * DAY_MS;
    assert_posts(site, "prune", "{\"keep_age\":\"9d\"}", "versions", "[[1,1]]");
}

static void a_long_history_takes_few_events_and_is_not_read_again(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, PRUNE_EVENT_VERSIONS_MAX + 4);
    assert_posts(site, "prune", KEEP_ONE, "count", "1002");
    assert_reads(site, S "/events", "events.#", "2");
    site_restart(site);
    site->faults = (struct faults){0};
    assert_posts(site, "prune", KEEP_ONE, "count", "0");
    assert_in_range(site->faults.store_calls, 1, 20);
    assert_reads(site, S "/events", "events.#", "2");
}

static void damage_stops_a_prune(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 4);
    site_flip_bit(site, VERSIONS "/0000000004.zst", -5);
    assert_refused(site, post(site, "prune", KEEP_ONE), 500, "damaged");
    site_flip_bit(site, VERSIONS "/0000000004.zst", -5);

    assert_int_equal(post(site, "pin", ONE), 200);
    site_flip_bit(site, "states/app/events/0000000001.zst", 20);
    assert_refused(site, post(site, "prune", KEEP_ONE), 500, "damaged");
    assert_refused(site, post(site, "purge", ONE), 500, "damaged");
    assert_int_equal(post(site, "pin", ONE), 200);
    assert_posts(site, "prune", KEEP_ONE, "versions", "[[2,2]]");
}

static void the_schedule_follows_the_longest_prefix_when_it_is_due(void **state)
{
    struct site *site = *state;
    SCOPED(settings) settings;
    struct prune_schedule *schedule = NULL;
    struct error err;

    sections_load(&settings, "[retention most]\nprefix = a\nkeep_versions = 2\nevery = 1h\n"
                             "[retention spared]\nprefix = app/*\n");
    assert_int_equal(prune_schedule_new(&settings, &site->log, &schedule, &err), ST_OK);
    write_versions(site, 1, 3);
    write_to(site, "/state/app/prod", 1, 3);
    write_to(site, "/state/other", 1, 3);
    prune_schedule_run(schedule, site->node.ledger, &site->time.clock);
    assert_int_equal(read_first(site), 410);
    assert_reads(site, S "/events", "events.0.actor", "retention:most");
    assert_state(site, "/state/app/prod?version=1", 1, "a", "mark-1");
    assert_state(site, "/state/other?version=1", 1, "a", "mark-1");

    write_versions(site, 4, 4);
    prune_schedule_run(schedule, site->node.ledger, &site->time.clock);
    assert_state(site, "/state/app?version=2", 2, "a", "mark-2");
    site->time.now_ms += DAY_MS / 24;
    prune_schedule_run(schedule, site->node.ledger, &site->time.clock);
    assert_int_equal(site_call(site, "GET", "/state/app?version=2", NULL), 410);
    prune_schedule_free(schedule);
}

static void an_ambiguous_schedule_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"[retention a]\nprefix = */app\n", "asterisk"},
        {"[retention a]\nprefix = a/*\n[retention b]\nprefix = a/\n", "same prefix"},
        {"[retention a]\nkeep_age = 1d\n[retention b]\nkeep_age = 2d\n", "same prefix"},
    };
    struct site *site = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(settings) settings;
        struct prune_schedule *schedule = NULL;
        struct error err;

        sections_load(&settings, cases[i][0]);
        assert_int_equal(prune_schedule_new(&settings, &site->log, &schedule, &err), ST_INVALID);
        assert_contains(err.message, cases[i][1]);
    }
}

static void cached_history_follows_pins_and_purges_on_another_node(void **state)
{
    struct site *site = *state;

    site->ledger_options.head_cache_bytes = site->api_options.history_cache_bytes = 1 << 20;
    site_restart(site);
    for (int serial = 1; serial <= 20; serial++) {
        assert_int_equal(site_post(site, "/state/app", serial, "a", "secret"), 200);
    }
    assert_reads(site, S "/versions", "versions.#", "20");
    SCOPED_FREE char *first = mem_strdup(site->answer.body.data);
    site->faults.store_calls = 0;
    assert_reads(site, S "/versions", "versions.19.version", "1");
    assert_string_equal(site->answer.body.data, first);
    assert_in_range(site->faults.store_calls, 1, 4);

    site_switch(site);
    assert_int_equal(site_call(site, "POST", S "/pin", "{\"version\":1}"), 200);
    assert_int_equal(site_call(site, "POST", S "/purge", "{\"version\":19}"), 200);
    site_switch(site);
    assert_reads(site, S "/versions", "versions.19.pinned", "true");
    assert_string_not_equal(site_member(site, "versions.1.purged").text, "(none)");
    assert_refused(site, site_call(site, "GET", "/state/app?version=19", NULL), 410, "purged");
    assert_refused(site, site_call(site, "GET", S "/diff/values", NULL), 410, "purged");
}

static void fail_to_purge(void *self)
{
    struct site *site = self;

    site_switch(site);
    assert_refused(site, post(site, "purge", ONE), 423, "locked");
    assert_reads(site, "/v1/locks", "locks.#", "2"); /* The freeze, and the rollback's own. */
    site_switch(site);
}

static void under_a_freeze_a_purge_and_a_rollback_come_one_at_a_time(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 2);
    assert_int_equal(post(site, "hold", "{\"reason\":\"leak\"}"), 200);
    interrupt(site, "create", fail_to_purge);
    assert_posts(site, "rollback", ONE, "version", "3");
    assert_null(site->faults.interrupt_at);
    interrupt(site, "replace", fail_to_roll_back_or_pin);
    assert_posts(site, "purge", ONE, "copies.versions", "[3]");
    assert_null(site->faults.interrupt_at);
    assert_reads(site, "/v1/locks", "locks.0.kind", "hold");
}

static void a_pruned_version_can_be_purged_once(void **state)
{
    struct site *site = *state;

    write_versions(site, 1, 3);
    assert_posts(site, "prune", KEEP_ONE, "count", "1");
    assert_posts(site, "purge", ONE, "event", "2");
    assert_posts(site, "purge", ONE, "event", "2");
    assert_reads(site, S "/events", "events.0.kind", "purge");
    assert_verifies(site);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(cached_history_follows_pins_and_purges_on_another_node),
        site_test(a_purged_version_is_gone_on_every_node_and_keeps_its_record),
        site_test(what_may_not_be_purged_stays),
        site_test(copies_are_named_whatever_their_serial),
        site_test(a_purged_refusal_cannot_be_adopted_and_is_kept_anew),
        site_test(a_damaged_body_is_purged_and_followed_through_its_rollbacks),
        site_test(verify_reports_a_body_removed_without_its_event),
        site_test(an_encrypted_body_is_purged_beside_a_rekey_and_stays_purged),
        site_test(a_pin_that_lands_first_wins),
        site_test(a_purge_on_record_wins),
        site_test(two_nodes_prune_once),
        site_test(prune_spares_what_it_must),
        site_test(a_version_goes_only_beyond_every_limit),
        site_test(the_version_before_an_accident_is_young_however_old_its_write),
        site_test(imported_history_ages_from_its_import),
        site_test(a_long_history_takes_few_events_and_is_not_read_again),
        site_test(damage_stops_a_prune),
        site_test(the_schedule_follows_the_longest_prefix_when_it_is_due),
        site_test(an_ambiguous_schedule_is_refused),
        site_test(under_a_freeze_a_purge_and_a_rollback_come_one_at_a_time),
        site_test(a_pruned_version_can_be_purged_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
