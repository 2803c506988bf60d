#include "backend/journal/encryption.h"

#include <string.h>

#include "base/codec.h"
#include "base/text.h"

enum {
    NOTE_MAX_BYTES = 4096,
    ANNOUNCE_TRIES_MAX = 8,
};

#define STORED_NOTE_FIELDS(X)                                                                      \
    X(text, key)                                                                                   \
    X(text_or_null, records)
CODEC_DECLARE(stored_note, STORED_NOTE_FIELDS)
CODEC_DEFINE(stored_note, STORED_NOTE_FIELDS)

enum status encryption_read(struct store *store, const struct keys *keys,
                            struct encryption_note *note, struct error *err)
{
    SCOPED(store_object) object = {0};
    struct store_range start = {0, NOTE_MAX_BYTES};
    enum status status = store_get(store, ENCRYPTION_NOTE_KEY, start, &object, err);

    *note = (struct encryption_note){0};
    if (status != ST_OK) {
        return status == ST_ABSENT ? ST_OK : error_wrap(err, status, "read " ENCRYPTION_NOTE_KEY);
    }
    json_auto_t *json = doc_parse(buf_span(&object.bytes));
    struct stored_note stored = stored_note_decode(json);
    if (!key_id_parse(span_of(stored.key), &note->key)) {
        return error_set(err, ST_DAMAGED,
                         ENCRYPTION_NOTE_KEY " is damaged. Remove it from %s, and start a node "
                                             "with --key-file, which writes it anew",
                         store_location(store));
    }
    note->authentication = authentication_named(span_of(stored.records));
    memcpy(note->tag, object.tag, sizeof(note->tag));
    if (!keys_advance(keys, &note->key)) {
        return error_refuse(err, CAUSE_KEY_MISSING,
                            "%s is encrypted with key %s, %s; if it is lost, see "
                            "docs/reference/encryption.md",
                            store_location(store), note->key.text,
                            keys == NULL ? "and no key file was given. Start with --key-file and "
                                           "the file that holds that key"
                                         : "which the key file lacks. Put the file that holds "
                                           "that key at the path of --key-file");
    }
    return ST_OK;
}

enum status encryption_check_key_file(struct store *store, const struct keys *keys,
                                      struct encryption_note *note, struct error *err)
{
    enum status status = encryption_read(store, keys, note, err);

    if (status == ST_OK && keys != NULL && note->authentication == AUTHENTICATION_ON &&
        keys_authentication(keys) == AUTHENTICATION_OFF) {
        return error_refuse(err, CAUSE_KEY_MISSING,
                            "the records of %s are authenticated, and the key file %s does not say "
                            "so. Replace it with the file that `tfledger rekey --authenticate` has "
                            "changed",
                            store_location(store), keys->path);
    }
    return status;
}

/* A node follows the note to an older key only with its key file, since that key may have leaked.
 * Nor may it stay with its own, which `rekey` may have called unneeded. */
enum status encryption_check(struct store *store, const struct keys *keys, struct error *err)
{
    /* Another thread may read a newer note meanwhile. */
    struct key_id before = keys != NULL ? keys_current(keys) : (struct key_id){0};
    struct encryption_note note;
    enum status status = encryption_check_key_file(store, keys, &note, err);

    if (status != ST_OK || note.key.text[0] == '\0' || text_equals(note.key.text, before.text) ||
        text_equals(note.key.text, keys_current(keys).text)) {
        return status;
    }
    return error_refuse(err, CAUSE_KEY_MISSING,
                        "the current key of %s is %s, and this node has gone on to key %s. Give "
                        "every node the same key file, with the newest key last, and run `tfledger "
                        "rekey` with it",
                        store_location(store), note.key.text, keys_current(keys).text);
}

static enum status write_note(struct store *store, const struct encryption_note *old,
                              const struct stored_note *wanted, struct error *err)
{
    json_auto_t *json = stored_note_encode(wanted);
    SCOPED(buf) text = {0};

    doc_dump(json, &text);
    buf_add_char(&text, '\n');
    enum status status =
        old->key.text[0] == '\0'
            ? store_create(store, ENCRYPTION_NOTE_KEY, buf_span(&text), err)
            : store_replace(store, ENCRYPTION_NOTE_KEY, old->tag, buf_span(&text), err);
    return status == ST_OK ? ST_OK : error_wrap(err, status, "write " ENCRYPTION_NOTE_KEY);
}

/* A conditional write that fails says nothing of what the note now holds, so it is read again. */
enum status encryption_announce(struct store *store, const struct keys *keys,
                                enum authentication authentication, struct error *err)
{
    for (int tries = 0; tries < ANNOUNCE_TRIES_MAX; tries++) {
        struct encryption_note note;
        enum status status = encryption_read(store, keys, &note, err);
        struct key_id current = keys_current(keys);
        bool is_far_enough = note.authentication >= authentication;

        if (status != ST_OK || (is_far_enough && text_equals(note.key.text, current.text))) {
            return status;
        }
        struct stored_note wanted = {
            .key = current.text,
            .records = authentication_word(is_far_enough ? note.authentication : authentication)};
        status = write_note(store, &note, &wanted, err);
        if (status != ST_EXISTS && status != ST_CHANGED) {
            return status;
        }
    }
    return ST_UNAVAILABLE;
}
