#include "backend/ledger/content.h"
#include "base/file.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define API "/v1/states/app/-"

static unsigned roll_back(struct site *site, const char *body)
{
    return site_call(site, "POST", API "/rollback", body);
}

static void write_two_versions(struct site *site)
{
    assert_int_equal(site_post(site, APP, 7, "a", "one"), 200);
    assert_int_equal(site_post(site, APP, 99, "a", "two"), 200);
}

static void rollback_changes_only_the_serial(void **state)
{
    struct site *site = *state;

    write_two_versions(site);
    assert_int_equal(roll_back(site, "{\"version\":1,\"expect\":2,\"reason\":\"oops\"}"), 200);
    assert_member(site, "kind", "rollback");
    assert_member(site, "from_version", "1");
    assert_member(site, "reason", "oops");
    assert_state(site, APP, 100, "a", "one");
    assert_state(site, APP "?version=1", 7, "a", "one");
    assert_reads(site, "/v1/locks", "locks.#", "0");
}

static void serial_is_found_wherever_the_pieces_are_cut(void **state)
{
    struct site *site = *state;

    /* A body is unpacked 64 KiB at a time. */
    for (int padding = 65536 - 28; padding < 65536 - 8; padding++) {
        SCOPED_FREE char *before = mem_printf("{%*s\"serial\":123456,\"version\":4}", padding, "");
        SCOPED_FREE char *after = mem_printf("{%*s\"serial\":1234567,\"version\":4}", padding, "");
        struct upload *upload = upload_new(site->node.ledger);
        SCOPED(content) content = {0};
        struct error err;

        upload_add(upload, span_of(before));
        assert_int_equal(upload_finish(upload, &content, &err), ST_OK);
        upload_free(upload);
        content_set_serial(&content, 1234567);
        assert_true(sha256_equals(content.body->digest, sha256_of(span_of(after))));
    }
}

static void rollback_rises_above_every_serial_there_ever_was(void **state)
{
    struct site *site = *state;

    write_two_versions(site);
    assert_int_equal(site_call(site, "DELETE", APP, NULL), 200);
    assert_int_equal(site_post(site, APP, 1, "b", "anew"), 200);
    assert_int_equal(roll_back(site, "{\"version\":1}"), 200);
    assert_state(site, APP, 100, "a", "one");
}

static void change_is_refused_if_the_head_moved_or_is_locked(void **state)
{
    struct site *site = *state;

    write_two_versions(site);
    assert_refused(site, roll_back(site, "{\"version\":1,\"expect\":1}"), 409, "head_moved");
    assert_refused(site, site_call(site, "DELETE", APP "?expect=1", NULL), 409, "head_moved");
    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_refused(site, roll_back(site, "{\"version\":1}"), 423, "locked");
    assert_refused(site, site_call(site, "DELETE", APP, NULL), 423, "locked");
    assert_state(site, APP, 99, "a", "two");
    assert_reads(site, "/v1/locks", "locks.0.id", "A");
}

static void change_names_what_is_wrong_with_it(void **state)
{
    struct site *site = *state;

    assert_refused(site, roll_back(site, "{\"version\":1}"), 404, "no_state");
    assert_refused(site, site_call(site, "DELETE", APP, NULL), 404, "no_state");
    write_two_versions(site);
    assert_refused(site, roll_back(site, "{\"version\":3}"), 404, "no_version");
    assert_refused(site, roll_back(site, "{\"version\":0}"), 400, "bad_request");
    assert_refused(site, roll_back(site, "{\"version\":1.5}"), 400, "bad_request");
    assert_refused(site, roll_back(site, NULL), 400, "bad_request");
    assert_refused(site, roll_back(site, "{\"version\":1,\"expected\":1}"), 400, "bad_request");
    assert_refused(site, roll_back(site, "[1]"), 400, "malformed");
    assert_refused(site, site_call(site, "POST", API "/adopt", "{\"refusal\":1}"), 404,
                   "no_refusal");
    assert_reads(site, API "/versions", "versions.#", "2");
}

static void steal_the_lock_and_write(void *self)
{
    struct site *site = self;

    site_switch(site);
    assert_int_equal(site_call(site, "UNLOCK", APP, NULL), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "B"), 200);
    assert_int_equal(site_post(site, APP "?ID=B", 100, "a", "theirs"), 200);
    site_switch(site);
}

static void rollback_that_lost_its_lock_replaces_nothing(void **state)
{
    static const struct {
        const char *at;
        unsigned status;
    } moments[] = {{"get", 503}, {"create", 409}};

    for (size_t i = 0; i < COUNT_OF(moments); i++) {
        site_teardown(state);
        site_setup(state);
        struct site *site = *state;

        write_two_versions(site);
        site->faults = (struct faults){
            .interrupt_at = moments[i].at, .interrupt = steal_the_lock_and_write, .self = site};
        assert_int_equal(roll_back(site, "{\"version\":1}"), moments[i].status);
        assert_state(site, APP, 100, "a", "theirs");
        assert_reads(site, "/v1/locks", "locks.0.id", "B");
    }
}

static void adopt_takes_the_kept_lineage_and_a_higher_serial(void **state)
{
    struct site *site = *state;

    write_two_versions(site);
    assert_int_equal(site_post(site, APP, 3, "b", "other"), 412);
    assert_reads(site, API "/why", "advice.2.command", "tfledger dismiss app 1");
    assert_member(site, "advice.3.command", "tfledger merge app 1");
    assert_member(site, "advice.4.command", "tfledger adopt app 1");
    assert_int_equal(site_call(site, "POST", API "/adopt", "{\"refusal\":1}"), 200);
    assert_member(site, "from_refusal", "1");
    assert_state(site, APP, 100, "b", "other");
    assert_reads(site, API "/why", "advice.#", "1");
    assert_int_equal(site_post(site, APP, 101, "b", "next"), 200);
}

static void encrypted_state_is_restored_unchanged(void **state)
{
    struct site *site = *state;
    SCOPED(buf) sample = {0};
    const char *lineage = "a9f2c01f-36ff-0070-a2df-2519c649fafd";
    struct error err;

    assert_int_equal(file_read("tests/samples/tofu-1.11.5-encrypted.tfstate", 9999, &sample, &err),
                     ST_OK);
    assert_int_equal(site_call(site, "POST", APP, sample.data), 200);
    assert_int_equal(site_post(site, APP, 10, lineage, "later"), 200);
    assert_int_equal(roll_back(site, "{\"version\":1}"), 200);
    assert_contains(site_member(site, "warning").text, "saved plan");
    assert_int_equal(site_call(site, "GET", APP, NULL), 200);
    assert_string_equal(site->answer.body.data, sample.data);

    assert_int_equal(site_post(site, APP, 4, lineage, "next"), 200);
    assert_int_equal(roll_back(site, "{\"version\":3}"), 200);
    assert_int_equal(roll_back(site, "{\"version\":4}"), 200);
    assert_member(site, "serial", "11");
}

static void delete_is_a_tombstone_that_rollback_undoes(void **state)
{
    struct site *site = *state;

    write_two_versions(site);
    assert_int_equal(site_call(site, "DELETE", APP "?reason=gone+for+now", NULL), 200);
    assert_member(site, "reason", "gone for now");
    assert_int_equal(site_call(site, "DELETE", APP, NULL), 200);
    assert_member(site, "version", "3");
    assert_refused(site, site_call(site, "GET", APP, NULL), 404, "no_state");
    assert_refused(site, roll_back(site, "{\"version\":3}"), 404, "no_version");
    assert_reads(site, "/v1/states", "states.#", "0");
    assert_reads(site, "/v1/states?all=true", "states.0.kind", "delete");
    assert_int_equal(roll_back(site, "{\"version\":2}"), 200);
    assert_state(site, APP, 100, "a", "two");
}

static void unlock_sent_to_the_state_address_deletes_nothing(void **state)
{
    struct site *site = *state;

    write_two_versions(site);
    assert_refused(site, site_lock(site, "DELETE", APP, "A"), 400, "bad_request");
    assert_state(site, APP, 99, "a", "two");
}

static void damaged_head_is_an_error_and_can_be_rolled_back_from(void **state)
{
    struct site *site = *state;

    write_two_versions(site);
    site_flip_bit(site, "states/app/versions/0000000002.zst", 20);
    site_restart(site);
    assert_refused(site, site_call(site, "GET", APP, NULL), 500, "damaged");
    assert_refused(site, site_post(site, APP, 100, "a", "next"), 500, "damaged");
    assert_member(site, "refusal", "1");
    assert_reads(site, API "/versions", "versions.0.kind", "damaged");
    assert_int_equal(roll_back(site, "{\"version\":1,\"expect\":2}"), 200);
    assert_state(site, APP, 1008, "a", "one");
}

static void highest_possible_serial_is_explained(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, TFSTATE_SERIAL_MAX, "a", "last"), 200);
    assert_refused(site, roll_back(site, "{\"version\":1}"), 409, "serial_exhausted");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(rollback_changes_only_the_serial),
        site_test(serial_is_found_wherever_the_pieces_are_cut),
        site_test(rollback_rises_above_every_serial_there_ever_was),
        site_test(change_is_refused_if_the_head_moved_or_is_locked),
        site_test(change_names_what_is_wrong_with_it),
        site_test(rollback_that_lost_its_lock_replaces_nothing),
        site_test(adopt_takes_the_kept_lineage_and_a_higher_serial),
        site_test(encrypted_state_is_restored_unchanged),
        site_test(delete_is_a_tombstone_that_rollback_undoes),
        site_test(unlock_sent_to_the_state_address_deletes_nothing),
        site_test(damaged_head_is_an_error_and_can_be_rolled_back_from),
        site_test(highest_possible_serial_is_explained),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
