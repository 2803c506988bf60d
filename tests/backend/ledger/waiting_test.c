/* A refusal waits until somebody decides. */

#include "backend/ledger/read.h"
#include "backend/ledger/write/waiting.h"
#include "base/text.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define ROW "/v1/states/app"
#define API ROW "/-"

/* The count comes from what the records carry, and the list from the events and versions
 * themselves, so both are asked: on the node as it is, and with empty caches. */
static void assert_waiting(struct site *site, const char *ids)
{
    for (int round = 0; round < 2; round++) {
        SCOPED(buf) found = {0};
        int64_t count = 0;

        assert_int_equal(site_call(site, "GET", API "/refusals", NULL), 200);
        const json_t *rows = json_object_get(site->json, "refusals");
        for (size_t i = json_array_size(rows); i > 0; i--) {
            const json_t *row = json_array_get(rows, i - 1);

            if (doc_flag(row, "waiting")) {
                buf_printf(&found, "%s%d", count++ > 0 ? " " : "", (int)doc_number(row, "id", 0));
            }
        }
        assert_string_equal(buf_text(&found), ids);
        assert_int_equal(site_call(site, "GET", ROW, NULL), 200);
        assert_int_equal(doc_number(site->json, "waiting_refusals", -1), count);
        site_restart(site);
    }
}

static void act(struct site *site, const char *action, const char *body)
{
    SCOPED_FREE char *target = mem_printf(API "/%s", action);

    assert_int_equal(site_call(site, "POST", target, body), 200);
}

static void apply(struct site *site, int64_t serial, const char *mark)
{
    assert_int_equal(site_lock(site, "LOCK", APP, mark), 200);
    SCOPED_FREE char *target = mem_printf(APP "?ID=%s", mark);
    assert_int_equal(site_post(site, target, serial, "a", mark), 200);
    assert_int_equal(site_lock(site, "UNLOCK", APP, mark), 200);
}

static void lose_write(struct site *site, const char *lock, int64_t serial, const char *mark)
{
    SCOPED_FREE char *target = mem_printf(APP "?ID=%s", lock);

    assert_int_equal(site_post(site, target, serial, "a", mark), 410);
}

static void only_a_decision_ends_the_wait(void **state)
{
    struct site *site = *state;

    apply(site, 1, "first");
    lose_write(site, "x", 2, "x");
    lose_write(site, "y", 2, "y");
    lose_write(site, "z", 2, "z");
    apply(site, 2, "second");
    act(site, "pin", "{\"version\":1}");
    act(site, "rollback", "{\"version\":1}");
    act(site, "prune", "{\"keep_versions\":1}");
    assert_waiting(site, "1 2 3");
    assert_reads(site, API "/why", "advice.2.command", "tfledger merge app 3");
    assert_member(site, "others_waiting", "2");

    act(site, "adopt", "{\"refusal\":1}");
    apply(site, 10, "third");
    assert_waiting(site, "2 3");
    act(site, "merge", "{\"refusal\":2,\"theirs\":[\"output.mark\"]}");
    act(site, "undo", "{}");
    assert_waiting(site, "3");
    act(site, "dismiss", "{\"refusal\":3,\"reason\":\"wrong file\"}");
    assert_waiting(site, "");

    assert_reads(site, API "/refusals", "refusals.0.decision.how", "dismiss");
    assert_member(site, "refusals.0.decision.reason", "wrong file");
    assert_member(site, "refusals.0.decision.actor", "admin");
    assert_member(site, "refusals.1.decision.how", "merge");
    assert_member(site, "refusals.2.decision.how", "adopt");
    assert_member(site, "refusals.2.decision.version", "4");
}

static void dismissal_is_checked_and_can_be_taken_back(void **state)
{
    struct site *site = *state;

    apply(site, 1, "first");
    lose_write(site, "x", 2, "x");
    act(site, "dismiss", "{\"refusal\":1,\"dry_run\":true}");
    assert_refused(site, site_call(site, "POST", API "/dismiss", "{\"refusal\":1,\"expect\":7}"),
                   409, "head_moved");
    assert_refused(site, site_call(site, "POST", API "/dismiss", "{\"refusal\":9}"), 404,
                   "no_refusal");
    assert_waiting(site, "1");
    act(site, "dismiss", "{\"refusal\":1}");
    assert_refused(site, site_call(site, "POST", API "/dismiss", "{\"refusal\":1}"), 409,
                   "not_waiting");
    act(site, "adopt", "{\"refusal\":1}");
    assert_reads(site, API "/refusals/1", "decision.how", "adopt");
}

static void same_bytes_from_another_person_wait_again(void **state)
{
    struct site *site = *state;

    apply(site, 5, "first");
    assert_int_equal(site_post(site, APP, 1, "a", "old"), 409);
    act(site, "adopt", "{\"refusal\":1}");
    act(site, "undo", "{}");
    struct site_text bob = site_token_new(site, "bob", "write:*", NULL);
    site->token = bob.text;
    assert_int_equal(site_post(site, APP, 1, "a", "old"), 409);
    site->token = SITE_TOKEN;
    apply(site, 20, "second");

    assert_waiting(site, "1");
    assert_reads(site, API "/refusals/1", "actor", "admin");
    assert_member(site, "repeats.0.actor", "bob");
    assert_string_not_equal(site_member(site, "repeats.0.time").text, "(none)");
}

static void tries_of_one_client_are_decided_together_from_the_newest(void **state)
{
    struct site *site = *state;

    apply(site, 1, "first");
    lose_write(site, "x", 2, "x1");
    lose_write(site, "y", 2, "y1");
    lose_write(site, "x", 3, "x2");
    lose_write(site, "y", 3, "y2");
    lose_write(site, "x", 4, "x3");
    act(site, "adopt", "{\"refusal\":3}");
    assert_waiting(site, "2 4 5");
    assert_reads(site, API "/refusals/1", "decision.with_refusal", "3");
    act(site, "dismiss", "{\"refusal\":4}");
    assert_waiting(site, "5");
}

static void retry_of_the_very_bytes_ends_the_wait(void **state)
{
    struct site *site = *state;

    apply(site, 1, "first");
    lose_write(site, "x", 5, "again");
    lose_write(site, "y", 5, "other");
    apply(site, 2, "second");
    apply(site, 3, "third");
    apply(site, 5, "again");
    apply(site, 6, "later");
    assert_waiting(site, "2");
    assert_reads(site, API "/refusals/1", "decision.how", "retry");
    assert_member(site, "decision.version", "4");
}

static void purged_or_damaged_refusal_waits_and_can_be_dismissed(void **state)
{
    struct site *site = *state;

    apply(site, 1, "first");
    lose_write(site, "x", 2, "x");
    act(site, "purge", "{\"refusal\":1,\"reason\":\"secret\"}");
    assert_reads(site, API "/why", "advice.1.command", "tfledger dismiss app 1");
    lose_write(site, "y", 2, "y");
    site_flip_bit(site, "states/app/events/0000000003.zst", 20);
    site_restart(site);
    assert_waiting(site, "1 3");
    act(site, "dismiss", "{\"refusal\":1}");
    act(site, "dismiss", "{\"refusal\":3}");
    assert_waiting(site, "");
}

static void failure_at_any_call_leaves_an_adoption_whole_or_absent(void **state)
{
    struct site *site = *state;
    int64_t serial = 1;

    apply(site, serial, "first");
    for (unsigned nth = 1;; nth++) {
        SCOPED_FREE char *lock = mem_printf("lock%u", nth);
        SCOPED_FREE char *body = mem_printf("{\"refusal\":%u}", nth);
        SCOPED_FREE char *refusal = mem_printf(API "/refusals/%u", nth);

        lose_write(site, lock, ++serial, lock);
        site->faults = (struct faults){.nth = nth, .after_effect = true, .for_good = true};
        site_call(site, "POST", API "/adopt", body);
        bool fired = site->faults.fired;
        site->faults = (struct faults){0};
        site->time.now_ms += 60000;
        site_restart(site);

        assert_int_equal(site_call(site, "GET", ROW, NULL), 200);
        bool landed = doc_number(site->json, "from_refusal", 0) == nth;
        assert_member(site, "waiting_refusals", landed ? "0" : "1");
        assert_reads(site, refusal, "waiting", landed ? "false" : "true");
        if (!fired) {
            break;
        }
        if (!landed) {
            act(site, "adopt", body);
        }
    }
}

static void head_and_count_cost_five_requests_however_many_wait(void **state)
{
    struct site *site = *state;

    apply(site, 1000, "first");
    for (int i = 0; i < 501; i++) {
        SCOPED_FREE char *lock = mem_printf("lock%d", i);

        lose_write(site, lock, i, "old");
    }
    act(site, "adopt", "{\"refusal\":250}");
    apply(site, 2000, "second");
    act(site, "pin", "{\"version\":1}");
    apply(site, 2001, "third");
    assert_int_equal(site_post(site, "/state/other", 1, "a", "other"), 200);
    site_restart(site);
    /* A node checks the store's marker once a second, whatever it is asked. */
    assert_int_equal(site_call(site, "GET", "/state/other", NULL), 200);

    struct name name;
    struct error err;
    SCOPED(entry) head = {0};
    int64_t count = 0;
    assert_int_equal(name_parse("app", &name, &err), ST_OK);
    site->faults.store_calls = 0;
    assert_int_equal(ledger_head(site->node.ledger, &name, &head, &err), ST_OK);
    assert_int_equal(ledger_count_waiting(site->node.ledger, &name, &head, &count, &err), ST_OK);
    assert_in_range(site->faults.store_calls, 1, 5);
    assert_int_equal(count, 500);
    assert_reads(site, ROW, "waiting_refusals", "500");
}

enum {
    LONG_HISTORY = 120,
    FEW_REQUESTS = 40,
};

/* Each refusal has the serial that the next version gets, and other bytes. */
static void make_long_history(struct site *site)
{
    for (int serial = 1; serial <= LONG_HISTORY; serial++) {
        lose_write(site, "x", serial, "lost");
        apply(site, serial, "saved");
    }
}

static unsigned requests_to_count(struct site *site, int64_t expected)
{
    site_restart(site);
    site->faults.store_calls = 0;
    assert_int_equal(site_call(site, "GET", ROW, NULL), 200);
    assert_int_equal(doc_number(site->json, "waiting_refusals", -1), expected);
    return site->faults.store_calls;
}

static void retry_is_counted_without_reading_the_history(void **state)
{
    struct site *site = *state;

    make_long_history(site);
    lose_write(site, "x", 1000, "again");
    lose_write(site, "y", 1000, "other");
    apply(site, 1000, "again");
    assert_in_range(requests_to_count(site, LONG_HISTORY + 1), 1, FEW_REQUESTS);
    assert_reads(site, API "/refusals/121", "decision.how", "retry");
}

static void write_meanwhile(void *site)
{
    apply(site, 500, "meanwhile");
}

/* A refusal carries no set if the state has moved on since it was judged. */
static void gap_is_closed_without_reading_the_history(void **state)
{
    struct site *site = *state;

    make_long_history(site);
    site_restart(site);
    site->faults =
        (struct faults){.interrupt_at = "get_lock", .interrupt = write_meanwhile, .self = site};
    lose_write(site, "x", 1000, "judged too early");
    site->faults.store_calls = 0;
    lose_write(site, "y", 1001, "next");
    assert_in_range(site->faults.store_calls, 1, FEW_REQUESTS);
    assert_in_range(requests_to_count(site, LONG_HISTORY + 2), 1, FEW_REQUESTS);
}

static void write_and_refusal_on_other_node(void *self)
{
    struct site *site = self;

    site_switch(site);
    apply(site, 1000, "meanwhile");
    lose_write(site, "z", 1001, "meanwhile");
    site_switch(site);
}

static void overtaken_refusal_is_kept_without_reading_the_history(void **state)
{
    struct site *site = *state;

    make_long_history(site);
    site_switch(site);
    lose_write(site, "z", 999, "warms the other node");
    site_switch(site);
    site->faults = (struct faults){
        .interrupt_at = "create", .interrupt = write_and_refusal_on_other_node, .self = site};
    lose_write(site, "y", 1002, "overtaken");
    assert_in_range(site->faults.calls, 1, 3 * FEW_REQUESTS);
    assert_in_range(requests_to_count(site, LONG_HISTORY + 3), 1, FEW_REQUESTS);
}

static void old_refusal_is_shown_without_the_versions_of_later_ones(void **state)
{
    struct site *site = *state;

    make_long_history(site);
    site->faults.store_calls = 0;
    assert_reads(site, API "/refusals/2", "waiting", "true");
    assert_in_range(site->faults.store_calls, 1, LONG_HISTORY + FEW_REQUESTS);
}

static void pins_are_found_without_reading_the_later_events(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 0, "a", "first"), 200);
    act(site, "pin", "{\"version\":1}");
    make_long_history(site);
    site_restart(site);
    site->faults.store_calls = 0;
    assert_refused(site, site_call(site, "POST", API "/purge", "{\"version\":1,\"reason\":\"x\"}"),
                   409, "protected");
    assert_in_range(site->faults.store_calls, 1, FEW_REQUESTS);
}

/* After each step the count, which goes on from an earlier set, must agree with the list. */
static void count_agrees_with_the_list_after_any_steps(void **state)
{
    static const char *const marks[] = {"a", "b", "c"};
    struct site *site = *state;
    unsigned seed = 1;
    int64_t serial = 1;

    apply(site, serial, "a");
    for (int step = 0; step < 160; step++) {
        const char *mark = marks[rand_r(&seed) % 3];
        int64_t later = serial + 1 + rand_r(&seed) % 2;
        SCOPED_FREE char *body = mem_printf("{\"refusal\":%d}", 1 + rand_r(&seed) % (1 + step / 2));
        int choice = rand_r(&seed) % 10;
        int64_t waiting = 0;

        if (choice < 4) {
            lose_write(site, mark, choice == 0 ? serial - 1 : later, mark);
        } else if (choice < 7) {
            apply(site, later, mark);
        } else if (choice < 9) {
            site_call(site, "POST", choice == 7 ? API "/adopt" : API "/dismiss", body);
        } else {
            site_restart(site);
        }
        assert_int_equal(site_call(site, "GET", API "/refusals", NULL), 200);
        const json_t *rows = json_object_get(site->json, "refusals");
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const json_t *row = json_array_get(rows, i);

            waiting += doc_flag(row, "waiting");
            assert_string_not_equal(doc_text(json_object_get(row, "decision"), "how", ""),
                                    "cleared");
        }
        site_switch(site);
        assert_int_equal(site_call(site, "GET", ROW, NULL), 200);
        assert_int_equal(doc_number(site->json, "waiting_refusals", -1), waiting);
        serial = doc_number(site->json, "serial", 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(only_a_decision_ends_the_wait),
        site_test(dismissal_is_checked_and_can_be_taken_back),
        site_test(same_bytes_from_another_person_wait_again),
        site_test(tries_of_one_client_are_decided_together_from_the_newest),
        site_test(retry_of_the_very_bytes_ends_the_wait),
        site_test(purged_or_damaged_refusal_waits_and_can_be_dismissed),
        site_test(failure_at_any_call_leaves_an_adoption_whole_or_absent),
        site_test(head_and_count_cost_five_requests_however_many_wait),
        site_test(retry_is_counted_without_reading_the_history),
        site_test(gap_is_closed_without_reading_the_history),
        site_test(overtaken_refusal_is_kept_without_reading_the_history),
        site_test(old_refusal_is_shown_without_the_versions_of_later_ones),
        site_test(pins_are_found_without_reading_the_later_events),
        site_test(count_agrees_with_the_list_after_any_steps),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
