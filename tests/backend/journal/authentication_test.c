/* What somebody without the key can do in the store, and rotation beside running nodes. */
#include <string.h>

#include "backend/journal/encryption.h"
#include "backend/journal/key_setup.h"
#include "backend/journal/marker.h"
#include "base/file.h"
#include "tests/support/scratch.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define VERSIONS "states/app/versions"
#define TOKENS "system/tokens"
#define FORGED_SECRET "tfl_000000000000000000000000000000000000000000000000"

static void ignore_problem(void *self, const char *message)
{
    (void)self, (void)message;
}

static void ignore_progress(void *self, const struct rekey_tally *tally)
{
    (void)self, (void)tally;
}

static enum status rekey_with(struct site *site, struct store *store, const char *file,
                              bool authenticate, struct rekey_result *result)
{
    SCOPED_FREE char *path = site_path(site, file);
    struct rekey_request request = {store,
                                    NULL,
                                    &site->time.clock,
                                    .drain_ms = ENCRYPTION_DRAIN_MIN_MS,
                                    .authenticate = authenticate,
                                    .watcher = {ignore_problem, ignore_progress, NULL}};
    struct error err;

    rekey_result_release(result);
    *result = (struct rekey_result){0};
    assert_int_equal(keys_load(path, &request.keys, &err), ST_OK);
    enum status status = key_setup_rekey(&request, result, &err);
    keys_free(request.keys);
    return status;
}

static void put_file(struct site *site, const char *key, struct span bytes)
{
    SCOPED_FREE char *path = site_path(site, key);
    SCOPED_FREE char *folder = file_folder(path);
    struct error err;

    assert_int_equal(folder_make(folder, &err), ST_OK);
    assert_int_equal(file_replace(path, site->folder, bytes, &err), ST_OK);
}

static void get_file(struct site *site, const char *key, struct buf *bytes)
{
    SCOPED_FREE char *path = site_path(site, key);
    struct error err;

    assert_int_equal(file_read(path, SIZE_MAX / 2, bytes, &err), ST_OK);
}

static struct key_id add_key(struct site *site, const char *file)
{
    SCOPED_FREE char *path = site_path(site, file);
    struct key_id id;
    size_t count = 0;
    struct error err;

    assert_int_equal(key_file_add_new(path, 0, &id, &count, &err), ST_OK);
    return id;
}

/* Starts the node anew, with nothing but that key file and the store. */
static enum status start_cold(struct site *site, const char *file)
{
    SCOPED_FREE char *path = site_path(site, file);
    struct keys *earlier = site->keys;
    struct marker marker;
    struct error err;

    assert_int_equal(marker_open(site->store, MARKER_CREATE, &system_clock, &marker, &err), ST_OK);
    assert_int_equal(keys_load(path, &site->keys, &err), ST_OK);
    keys_bind(site->keys, marker.store_id);
    site->ledger_options.keys = site->keys;
    site_restart(site);
    keys_free(earlier);
    return key_setup_start(site->store, site->keys, &site->time.clock, &err);
}

static void remove_older_keys(struct site *site, const char *file)
{
    SCOPED(buf) text = {0};

    get_file(site, file, &text);
    buf_truncate(&text, text.len - 1);
    put_file(site, file, span_of(strrchr(buf_text(&text), '\n')));
}

static void read_entry(struct site *site, const char *journal, int64_t number, struct entry *entry)
{
    SCOPED_FREE char *key = entry_key(journal, number);
    SCOPED(buf) bytes = {0};

    get_file(site, key, &bytes);
    entry_decode(journal, number, buf_span(&bytes), entry);
}

/* Takes over `fields`. */
static void plant(struct site *site, const char *journal, int64_t number, json_t *fields,
                  const struct body *body, const struct key *key)
{
    SCOPED_FREE char *name = entry_key(journal, number);
    SCOPED(entry) head = {0};
    SCOPED(buf) object = {0};

    if (number > 1) {
        read_entry(site, journal, number - 1, &head);
    }
    entry_encode(journal, &head, 0, &(struct journal_draft){.fields = fields, .body = body}, key,
                 &object);
    put_file(site, name, buf_span(&object));
    json_decref(fields);
}

static void plant_token(struct site *site, const struct key *key)
{
    plant(site, TOKENS, 1,
          json_pack("{ss ss s[s] ss}", "kind", "token_create", "name", "forged", "grants", "read:*",
                    "secret_sha256", sha256_to_hex(sha256_of(SPAN(FORGED_SECRET))).text),
          NULL, key);
}

static unsigned read_with_planted_token(struct site *site)
{
    return site_call_as(site, FORGED_SECRET, "GET", "/state/app", NULL);
}

static void write_with_a_key(struct site *site)
{
    add_key(site, "keys");
    assert_int_equal(start_cold(site, "keys"), ST_OK);
    assert_int_equal(site_post(site, "/state/app", 1, "a", "one"), 200);
}

static void a_planted_token_is_refused_and_reported(void **state)
{
    struct site *site = *state;

    write_with_a_key(site);
    plant_token(site, NULL);
    assert_int_equal(read_with_planted_token(site), 401);
    assert_reads(site, "/v1/verify?journal=" TOKENS, "findings.0.kind", "forged");
}

static void a_record_from_another_store_with_the_same_key_is_refused(void **state)
{
    struct site *site = *state;
    SCOPED(key) key = {0};

    write_with_a_key(site);
    struct key_id id = keys_current(site->keys);
    assert_true(keys_find(site->keys, &id, &key));
    plant_token(site, &key);
    assert_int_equal(read_with_planted_token(site), 200);

    key.store_id[0] ^= 1;
    plant_token(site, &key);
    site_restart(site);
    assert_int_equal(read_with_planted_token(site), 401);
    assert_reads(site, "/v1/verify?journal=" TOKENS, "findings.0.kind", "forged");
}

static void a_planted_state_or_delete_is_not_served(void **state)
{
    struct site *site = *state;
    SCOPED_BODY *body = body_of_bytes(span_of(site_state(2, "a", "planted").text));

    write_with_a_key(site);
    plant(site, VERSIONS, 2, json_pack("{ss}", "kind", "write"), body, NULL);
    assert_refused(site, site_call(site, "GET", "/state/app", NULL), 500, "damaged");
    plant(site, VERSIONS, 2, json_pack("{ss}", "kind", "delete"), NULL, NULL);
    assert_refused(site, site_call(site, "GET", "/state/app", NULL), 500, "damaged");
}

static void a_forged_purge_is_reported(void **state)
{
    struct site *site = *state;
    json_auto_t *notes = json_pack("{s{si}}", "purged", "event", 1);
    SCOPED(entry) version = {0};
    SCOPED(buf) object = {0};

    write_with_a_key(site);
    assert_int_equal(site_post(site, "/state/app", 2, "a", "two"), 200);
    read_entry(site, VERSIONS, 1, &version);
    entry_reseal(&version, notes, NULL, NULL, &object);
    put_file(site, VERSIONS "/0000000001.zst", buf_span(&object));
    site_restart(site);
    assert_refused(site, site_call(site, "GET", "/state/app?version=1", NULL), 500, "damaged");
    assert_reads(site, "/v1/verify?journal=" VERSIONS, "findings.0.kind", "forged");
}

static void no_changed_byte_of_a_header_is_accepted(void **state)
{
    struct site *site = *state;
    SCOPED(buf) object = {0};

    write_with_a_key(site);
    site_token_new(site, "ci", "read:*", NULL);
    get_file(site, TOKENS "/0000000001.zst", &object);
    for (size_t i = 0; i <= object.len; i++) {
        SCOPED(entry) entry = {0};

        object.data[i] ^= 1;
        entry_decode(TOKENS, 1, buf_span(&object), &entry);
        entry_authenticate(&entry, site->keys);
        assert_int_equal(entry.record != NULL, i == object.len);
        object.data[i] ^= 1;
    }
}

static void resetting_the_store_does_not_turn_the_check_off(void **state)
{
    struct site *site = *state;
    SCOPED(buf) old_marker = {0};
    SCOPED(rekey_result) result = {0};

    get_file(site, MARKER_KEY, &old_marker);
    write_with_a_key(site);
    plant_token(site, NULL);
    for (int authenticate = 0; authenticate < 2; authenticate++) {
        put_file(site, MARKER_KEY, buf_span(&old_marker));
        site_remove(site, ENCRYPTION_NOTE_KEY);
        assert_int_equal(rekey_with(site, site->store, "keys", authenticate, &result), ST_OK);
        assert_int_equal(result.tally.failed, 1);

        put_file(site, MARKER_KEY, buf_span(&old_marker));
        site_remove(site, ENCRYPTION_NOTE_KEY);
        assert_int_equal(start_cold(site, "keys"), ST_OK);
        assert_int_equal(read_with_planted_token(site), 401);
        assert_state(site, "/state/app", 1, "a", "one");
    }
    site_remove(site, VERSIONS "/0000000001.zst");
    site_remove(site, ENCRYPTION_NOTE_KEY);
    site_remove(site, MARKER_KEY);
    assert_int_equal(start_cold(site, "keys"), ST_REFUSED);
    assert_int_equal(read_with_planted_token(site), 401);
}

static void a_store_moves_over_although_each_call_fails_once(void **state)
{
    struct site *site = *state;
    SCOPED(rekey_result) result = {0};
    struct site_text token = site_token_new(site, "ci", "read:*", NULL);
    struct marker marker;
    struct error err;

    assert_int_equal(site_post(site, "/state/app", 1, "a", "one"), 200);
    add_key(site, "keys");
    assert_int_equal(start_cold(site, "keys"), ST_REFUSED);
    assert_int_equal(rekey_with(site, site->store, "keys", false, &result), ST_REFUSED);

    enum status status = ST_FAILED;
    for (unsigned nth = 1; status != ST_OK; nth++) {
        assert_in_range(nth, 1, 200);
        site->faults = (struct faults){.nth = nth, .after_effect = nth % 2 == 0, .for_good = true};
        status = rekey_with(site, site->ledger_options.store, "keys", true, &result);
        assert_int_equal(result.tally.failed, 0);
    }
    site->faults = (struct faults){0};
    assert_int_equal(start_cold(site, "keys"), ST_OK);
    assert_int_equal(keys_authentication(site->keys), AUTHENTICATION_ON);
    assert_int_equal(site_call_as(site, token.text, "GET", "/state/app", NULL), 200);
    assert_int_equal(marker_open(site->store, MARKER_READ, &system_clock, &marker, &err), ST_OK);
    assert_int_equal(marker.format, 2);

    site_remove(site, ENCRYPTION_NOTE_KEY);
    assert_int_equal(key_setup_start(site->store, NULL, &system_clock, &err), ST_REFUSED);
}

static void what_an_earlier_release_wrote_after_the_move_can_be_accepted(void **state)
{
    struct site *site = *state;
    SCOPED(rekey_result) result = {0};
    SCOPED_FREE char *path = site_path(site, "keys");
    struct error err;

    write_with_a_key(site);
    plant_token(site, NULL);
    assert_int_equal(key_file_set_authentication(path, AUTHENTICATION_PENDING, &err), ST_OK);
    assert_int_equal(start_cold(site, "keys"), ST_REFUSED);
    assert_int_equal(rekey_with(site, site->store, "keys", true, &result), ST_OK);
    assert_int_equal(result.tally.failed, 0);
    assert_int_equal(start_cold(site, "keys"), ST_OK);
    assert_int_equal(read_with_planted_token(site), 200);
}

static void a_running_node_forgets_a_token_that_was_planted_before_it_got_the_file(void **state)
{
    struct site *site = *state;
    SCOPED(rekey_result) result = {0};
    SCOPED(buf) keys = {0};
    SCOPED_FREE char *path = site_path(site, "keys");
    struct error err;

    add_key(site, "keys");
    assert_int_equal(key_file_set_authentication(path, AUTHENTICATION_OFF, &err), ST_OK);
    assert_int_equal(start_cold(site, "keys"), ST_OK);
    assert_int_equal(site_post(site, "/state/app", 1, "a", "one"), 200);
    get_file(site, "keys", &keys);
    put_file(site, "moved", buf_span(&keys));
    assert_int_equal(rekey_with(site, site->store, "moved", true, &result), ST_OK);
    plant_token(site, NULL);
    assert_int_equal(read_with_planted_token(site), 200);

    assert_int_equal(key_file_set_authentication(path, AUTHENTICATION_ON, &err), ST_OK);
    clock_sleep_ms(&site->time.clock, ENCRYPTION_TRUSTED_MS);
    assert_int_equal(read_with_planted_token(site), 401);
}

static void rotate_in(struct site *site, const char *file)
{
    SCOPED(rekey_result) result = {0};

    add_key(site, file);
    assert_int_equal(rekey_with(site, site->store, file, false, &result), ST_OK);
    assert_int_equal(result.unneeded.count, 1);
}

static void rotate(void *site)
{
    rotate_in(site, "keys");
}

static void a_running_node_takes_up_the_new_key_and_every_entry_is_renewed(void **state)
{
    struct site *site = *state;

    write_with_a_key(site);
    struct site_text token = site_token_new(site, "ci", "read:*", NULL);
    assert_int_equal(site_post(site, "/state/app", 2, "a", "two"), 200);
    assert_int_equal(
        site_call(site, "POST", "/v1/states/app/-/purge", "{\"version\":1,\"reason\":\"leak\"}"),
        200);
    rotate(site);
    assert_int_equal(site_post(site, "/state/app", 3, "a", "three"), 200);

    remove_older_keys(site, "keys");
    assert_int_equal(start_cold(site, "keys"), ST_OK);
    assert_state(site, "/state/app", 3, "a", "three");
    assert_int_equal(site_call_as(site, token.text, "GET", "/state/app", NULL), 200);
    assert_reads(site, "/v1/verify?journal=" VERSIONS, "findings.#", "0");
    assert_reads(site, "/v1/verify?journal=states/app/events", "findings.#", "0");
}

static void a_write_that_lands_after_rekey_ends_up_under_the_new_key(void **state)
{
    struct site *site = *state;

    write_with_a_key(site);
    site->faults = (struct faults){.interrupt_at = "create", .interrupt = rotate, .self = site};
    assert_int_equal(site_post(site, "/state/app", 2, "a", "two"), 200);
    remove_older_keys(site, "keys");
    assert_int_equal(start_cold(site, "keys"), ST_OK);
    assert_state(site, "/state/app", 2, "a", "two");
}

static void a_node_that_lacks_the_new_key_refuses_at_lock_until_it_has_it(void **state)
{
    struct site *site = *state;
    SCOPED(buf) keys = {0};
    SCOPED(buf) newer = {0};

    write_with_a_key(site);
    get_file(site, "keys", &keys);
    put_file(site, "newer", buf_span(&keys));
    rotate_in(site, "newer");
    assert_refused(site, site_lock(site, "LOCK", "/state/new", "id"), 500, "key_missing");
    assert_refused(site, site_post(site, "/state/new", 1, "a", "one"), 500, "key_missing");

    get_file(site, "newer", &newer);
    put_file(site, "keys", buf_span(&newer));
    assert_int_equal(site_lock(site, "LOCK", "/state/new", "id"), 200);
    assert_int_equal(site_post(site, "/state/new?ID=id", 1, "a", "one"), 200);
}

/* An old key that is put back at the end of a file becomes the newest. */
static void a_node_never_writes_under_a_key_that_rekey_went_back_from(void **state)
{
    struct site *site = *state;
    SCOPED(rekey_result) result = {0};
    SCOPED(buf) first = {0};
    SCOPED(buf) reordered = {0};

    write_with_a_key(site);
    get_file(site, "keys", &first);
    rotate(site);
    assert_int_equal(site_post(site, "/state/app", 2, "a", "two"), 200);
    remove_older_keys(site, "keys");
    get_file(site, "keys", &reordered);
    buf_printf(&reordered, "\n%s", buf_text(&first));
    put_file(site, "reordered", buf_span(&reordered));
    assert_int_equal(rekey_with(site, site->store, "reordered", false, &result), ST_OK);
    assert_int_equal(result.unneeded.count, 1);
    assert_refused(site, site_lock(site, "LOCK", "/state/app", "id"), 500, "key_missing");
    assert_refused(site, site_post(site, "/state/app", 3, "a", "three"), 500, "key_missing");

    put_file(site, "keys", buf_span(&reordered));
    assert_int_equal(site_post(site, "/state/app", 3, "a", "three"), 200);
    put_file(site, "keys", buf_span(&first));
    assert_int_equal(start_cold(site, "keys"), ST_OK);
    assert_state(site, "/state/app", 3, "a", "three");
}

static void a_node_without_keys_writes_nothing_once_rekey_has_run(void **state)
{
    struct site *site = *state;
    SCOPED(rekey_result) result = {0};

    assert_int_equal(site_post(site, "/state/app", 1, "a", "one"), 200);
    add_key(site, "keys");
    assert_int_equal(rekey_with(site, site->store, "keys", true, &result), ST_OK);
    assert_refused(site, site_lock(site, "LOCK", "/state/app", "id"), 500, "key_missing");
    site_remove(site, ENCRYPTION_NOTE_KEY);
    assert_refused(site, site_post(site, "/state/new", 1, "a", "one"), 500, "key_missing");
}

/* Other bytes, and the same key. */
static void rewrite_note(void *self)
{
    SCOPED(buf) note = {0};

    get_file(self, ENCRYPTION_NOTE_KEY, &note);
    buf_add_char(&note, '\n');
    put_file(self, ENCRYPTION_NOTE_KEY, buf_span(&note));
}

static void a_lost_replace_of_the_note_is_tried_again(void **state)
{
    struct site *site = *state;
    SCOPED(rekey_result) result = {0};
    SCOPED(buf) note = {0};

    write_with_a_key(site);
    struct key_id id = add_key(site, "keys");
    site->faults =
        (struct faults){.interrupt_at = "replace", .interrupt = rewrite_note, .self = site};
    assert_int_equal(rekey_with(site, site->ledger_options.store, "keys", false, &result), ST_OK);
    get_file(site, ENCRYPTION_NOTE_KEY, &note);
    assert_contains(buf_text(&note), id.text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_planted_token_is_refused_and_reported),
        site_test(a_record_from_another_store_with_the_same_key_is_refused),
        site_test(a_planted_state_or_delete_is_not_served),
        site_test(a_forged_purge_is_reported),
        site_test(no_changed_byte_of_a_header_is_accepted),
        site_test(resetting_the_store_does_not_turn_the_check_off),
        site_test(a_store_moves_over_although_each_call_fails_once),
        site_test(what_an_earlier_release_wrote_after_the_move_can_be_accepted),
        site_test(a_running_node_forgets_a_token_that_was_planted_before_it_got_the_file),
        site_test(a_running_node_takes_up_the_new_key_and_every_entry_is_renewed),
        site_test(a_write_that_lands_after_rekey_ends_up_under_the_new_key),
        site_test(a_node_that_lacks_the_new_key_refuses_at_lock_until_it_has_it),
        site_test(a_node_never_writes_under_a_key_that_rekey_went_back_from),
        site_test(a_node_without_keys_writes_nothing_once_rekey_has_run),
        site_test(a_lost_replace_of_the_note_is_tried_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
