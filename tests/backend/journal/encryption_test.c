/* Encrypted journals and rekey, on a file store whose replaces can be made to fail. */
#include "backend/journal/encryption.h"

#include "backend/journal/key_setup.h"
#include "backend/journal/marker.h"
#include "backend/store/file/file.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

#define JOURNAL "states/app/versions"

enum fault {
    FAULT_NONE,
    FAULT_DOWN,
    FAULT_REPLY_LOST,
    FAULT_REMOVAL_FIRST, /* Another node removes the body just before. */
};

struct fixture {
    char *folder;
    char *key_file;
    struct store *files;
    struct store *store;
    struct fake_clock clock;
    struct keys *keys;
    struct journals *plain;
    struct journals *keyed;
    _Atomic enum fault fault;
    struct buf problems;
    struct rekey_tally tally;
    struct error err;
};

static enum status remove_body(void *self, const struct entry *entry, struct buf *object,
                               struct replacement *replacement, struct error *err)
{
    (void)self, (void)object, (void)err;
    replacement->wanted = !doc_flag(entry->seal, "removed");
    replacement->notes = json_pack("{sb}", "removed", 1);
    return ST_OK;
}

static enum status pass_create(void *self, const char *key, struct span body, struct error *err)
{
    return store_create(((struct fixture *)self)->files, key, body, err);
}

static enum status pass_get(void *self, const char *key, struct store_range range,
                            struct store_object *object, struct error *err)
{
    return store_get(((struct fixture *)self)->files, key, range, object, err);
}

static enum status pass_list(void *self, const struct store_query *query, struct store_page *page,
                             struct error *err)
{
    return store_list(((struct fixture *)self)->files, query, page, err);
}

static enum status faulty_replace(void *self, const char *key, const char *tag, struct span body,
                                  struct error *err)
{
    struct fixture *fx = self;
    enum fault fault = fx->fault;

    if (fault == FAULT_DOWN) {
        return error_set(err, ST_UNAVAILABLE, "down");
    }
    if (fault == FAULT_REMOVAL_FIRST) {
        fx->fault = FAULT_NONE;
        journal_replace(fx->plain, JOURNAL, 1, remove_body, NULL, err);
    }
    enum status status = store_replace(fx->files, key, tag, body, err);
    return fault == FAULT_REPLY_LOST ? error_set(err, ST_UNSURE, "timed out") : status;
}

static void free_nothing(void *self)
{
    (void)self;
}

static int set_up(void **state)
{
    static const struct store_driver driver = {.create = pass_create,
                                               .get = pass_get,
                                               .list = pass_list,
                                               .replace = faulty_replace,
                                               .free = free_nothing};
    struct fixture *fx = mem_alloc(sizeof(*fx));
    struct marker marker;
    struct key_id id;
    size_t count = 0;

    fx->folder = scratch_new();
    fx->key_file = mem_printf("%s/keys", fx->folder);
    fake_clock_init(&fx->clock);
    assert_int_equal(store_file_open(fx->folder, true, &fx->files, &fx->err), ST_OK);
    fx->store = store_new(&driver, fx, "test");
    assert_int_equal(marker_open(fx->store, MARKER_CREATE, &system_clock, &marker, &fx->err),
                     ST_OK);
    assert_int_equal(key_file_add_new(fx->key_file, 0, &id, &count, &fx->err), ST_OK);
    /* As an earlier release made it. authentication_test.c has the other kind. */
    assert_int_equal(key_file_set_authentication(fx->key_file, AUTHENTICATION_OFF, &fx->err),
                     ST_OK);
    assert_int_equal(keys_load(fx->key_file, &fx->keys, &fx->err), ST_OK);
    fx->plain = journals_new(fx->store, &fx->clock.clock, 1000);
    fx->keyed = journals_new(fx->store, &fx->clock.clock, 1000);
    journals_use_keys(fx->keyed, fx->keys);
    *state = fx;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fx = *state;

    journals_free(fx->plain);
    journals_free(fx->keyed);
    keys_free(fx->keys);
    store_free(fx->store);
    store_free(fx->files);
    buf_release(&fx->problems);
    free(fx->key_file);
    scratch_free(fx->folder);
    free(fx);
    return 0;
}

static enum status append(struct fixture *fx, struct journals *journals, const char *journal)
{
    SCOPED(entry) head = {0};
    struct body_writer *writer = body_writer_new();

    body_writer_add(writer, SPAN("a secret"));
    SCOPED_BODY *body = body_writer_finish(writer);
    body_writer_free(writer);
    assert_int_equal(journal_head(journals, journal, &head, &fx->err), ST_OK);
    return journal_append(journals, journal, &head, NULL, body, &head, &fx->err);
}

static enum status read_whole(struct fixture *fx, struct journals *journals, int64_t number)
{
    SCOPED(entry) entry = {0};
    SCOPED_BODY *body = NULL;

    return journal_read_whole(journals, JOURNAL, number, &entry, &body, &fx->err);
}

static void fetch(struct fixture *fx, int64_t number, struct store_object *object)
{
    SCOPED_FREE char *key = entry_key(JOURNAL, number);

    assert_int_equal(store_get(fx->files, key, STORE_WHOLE, object, &fx->err), ST_OK);
}

static void note_problem(void *self, const char *message)
{
    buf_printf(self, "%s\n", message);
}

static void ignore_progress(void *self, const struct rekey_tally *tally)
{
    (void)self, (void)tally;
}

static enum status rekey(struct fixture *fx)
{
    struct rekey_watcher watcher = {note_problem, ignore_progress, &fx->problems};

    fx->tally = (struct rekey_tally){0};
    return rekey_store(fx->keyed, false, &watcher, &fx->tally, &fx->err);
}

/* Opens `start` followed by `rest` as the first entry. */
static enum status open_joined(struct fixture *fx, struct span start, struct span rest)
{
    SCOPED(buf) object = {0};
    SCOPED(entry) entry = {0};
    SCOPED_BODY *body = NULL;

    buf_add(&object, start);
    buf_add(&object, rest);
    entry_decode(JOURNAL, 1, buf_span(&object), &entry);
    entry_authenticate(&entry, fx->keys);
    return entry_open_body(&entry, &object, &body, &fx->err);
}

static void no_cut_or_edit_opens(void **state)
{
    struct fixture *fx = *state;
    SCOPED(store_object) object = {0};

    assert_int_equal(key_file_set_authentication(fx->key_file, AUTHENTICATION_ON, &fx->err), ST_OK);
    assert_int_equal(append(fx, fx->keyed, JOURNAL), ST_OK);
    fetch(fx, 1, &object);
    struct span bytes = buf_span(&object.bytes);
    assert_int_equal(open_joined(fx, bytes, SPAN("")), ST_OK);
    assert_int_equal(open_joined(fx, bytes, SPAN("x")), ST_DAMAGED);
    for (size_t i = 0; i < bytes.len; i++) {
        assert_int_equal(open_joined(fx, span_slice(bytes, 0, i), SPAN("")), ST_DAMAGED);
        object.bytes.data[i] ^= 0x40;
        assert_int_equal(open_joined(fx, bytes, SPAN("")), ST_DAMAGED);
        object.bytes.data[i] ^= 0x40;
    }
}

static void seal_and_body_are_bound_to_their_entry(void **state)
{
    struct fixture *fx = *state;
    SCOPED(entry) first = {0};
    SCOPED(entry) second = {0};
    SCOPED(seal_secrets) moved = {0};
    SCOPED(store_object) object = {0};

    assert_int_equal(append(fx, fx->keyed, JOURNAL), ST_OK);
    assert_int_equal(append(fx, fx->keyed, JOURNAL), ST_OK);
    assert_int_equal(journal_read(fx->keyed, JOURNAL, 1, &first, &fx->err), ST_OK);
    assert_int_equal(journal_read(fx->keyed, JOURNAL, 2, &second, &fx->err), ST_OK);
    assert_memory_not_equal(&first.secrets.data_key, &second.secrets.data_key, CIPHER_KEY_SIZE);

    seal_open(second.seal, &first.record_hash, fx->keys, &moved);
    assert_int_equal(moved.state, SEAL_BROKEN);
    fetch(fx, 2, &object);
    size_t offset = second.header.len;
    assert_false(seal_open_body(&second.secrets, doc_text(first.record, "write_id", ""),
                                &object.bytes, &offset));
}

static void a_running_node_without_keys_stops_writing_plaintext(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(append(fx, fx->plain, JOURNAL), ST_OK);
    assert_int_equal(key_setup_start(fx->store, fx->keys, &system_clock, &fx->err), ST_OK);
    fx->clock.now_ms += 10000;
    assert_int_equal(append(fx, fx->plain, JOURNAL), ST_REFUSED);
    assert_int_equal(append(fx, fx->plain, "states/new/events"), ST_REFUSED);
    assert_int_equal(fx->err.cause, CAUSE_KEY_MISSING);
    assert_contains(fx->err.message, keys_current(fx->keys).text);
}

static void plaintext_never_follows_an_encrypted_entry(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(append(fx, fx->plain, JOURNAL), ST_OK);
    assert_int_equal(append(fx, fx->keyed, JOURNAL), ST_OK);
    assert_int_equal(append(fx, fx->plain, JOURNAL), ST_REFUSED);
}

static void rekey_resumes_and_keeps_the_records(void **state)
{
    struct fixture *fx = *state;
    SCOPED(entry) before = {0};
    SCOPED(entry) after = {0};

    for (int i = 0; i < 66; i++) {
        assert_int_equal(append(fx, fx->plain, JOURNAL), ST_OK);
    }
    assert_int_equal(append(fx, fx->plain, "system/topic"), ST_OK);
    assert_int_equal(journal_read(fx->plain, JOURNAL, 66, &before, &fx->err), ST_OK);
    fx->fault = FAULT_DOWN;
    assert_int_equal(rekey(fx), ST_UNSURE);
    assert_int_equal(fx->tally.rewritten, 0);

    fx->fault = FAULT_REPLY_LOST;
    assert_int_equal(rekey(fx), ST_OK);
    assert_int_equal(fx->tally.rewritten, 67);
    assert_int_equal(rekey(fx), ST_OK);
    assert_int_equal(fx->tally.rewritten, 0);
    assert_int_equal(journal_read(fx->keyed, JOURNAL, 66, &after, &fx->err), ST_OK);
    assert_true(sha256_equals(before.record_hash, after.record_hash));
    assert_int_equal(read_whole(fx, fx->keyed, 66), ST_OK);
    assert_int_equal(read_whole(fx, fx->plain, 66), ST_REFUSED);
}

static void rekey_leaves_a_damaged_entry_and_goes_on(void **state)
{
    struct fixture *fx = *state;
    SCOPED(store_object) damaged = {0};
    SCOPED(store_object) after = {0};
    SCOPED_FREE char *key = entry_key(JOURNAL, 1);

    assert_int_equal(append(fx, fx->plain, JOURNAL), ST_OK);
    assert_int_equal(append(fx, fx->plain, JOURNAL), ST_OK);
    fetch(fx, 1, &damaged);
    damaged.bytes.data[damaged.bytes.len - 6] ^= 1;
    assert_int_equal(store_replace(fx->files, key, damaged.tag, buf_span(&damaged.bytes), &fx->err),
                     ST_OK);

    assert_int_equal(rekey(fx), ST_OK);
    assert_int_equal(fx->tally.rewritten, 1);
    assert_int_equal(fx->tally.failed, 1);
    assert_contains(buf_text(&fx->problems), "version 1 of app is damaged");
    fetch(fx, 1, &after);
    assert_true(buf_equals(&after.bytes, buf_span(&damaged.bytes)));
}

static void rekey_does_not_bring_back_a_body_that_was_removed_meanwhile(void **state)
{
    struct fixture *fx = *state;
    SCOPED(store_object) object = {0};
    SCOPED(entry) entry = {0};

    assert_int_equal(append(fx, fx->plain, JOURNAL), ST_OK);
    fx->fault = FAULT_REMOVAL_FIRST;
    assert_int_equal(rekey(fx), ST_OK);
    assert_int_equal(fx->tally.rewritten, 0);
    fetch(fx, 1, &object);
    entry_decode(JOURNAL, 1, buf_span(&object.bytes), &entry);
    assert_true(doc_flag(entry.seal, "removed"));
    assert_int_equal(entry.secrets.state, SEAL_EMPTY);
    assert_int_equal(object.bytes.len, entry.header.len);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_cut_or_edit_opens),
        TEST(seal_and_body_are_bound_to_their_entry),
        TEST(a_running_node_without_keys_stops_writing_plaintext),
        TEST(plaintext_never_follows_an_encrypted_entry),
        TEST(rekey_resumes_and_keeps_the_records),
        TEST(rekey_leaves_a_damaged_entry_and_goes_on),
        TEST(rekey_does_not_bring_back_a_body_that_was_removed_meanwhile),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
