#include "backend/journal/encryption.h"

#include "base/doc.h"
#include "base/text.h"

enum {
    NOTE_MAX_BYTES = 4096
};

/* `id` stays empty if there is no note. */
static enum status read_and_check(struct store *store, const struct keys *keys,
                                  struct store_object *note, struct key_id *id, struct error *err)
{
    SCOPED(key) key = {0};
    enum status status =
        store_get(store, ENCRYPTION_NOTE_KEY, (struct store_range){0, NOTE_MAX_BYTES}, note, err);

    if (status != ST_OK) {
        return status == ST_ABSENT ? ST_OK : error_wrap(err, status, "read " ENCRYPTION_NOTE_KEY);
    }
    json_auto_t *fields = doc_parse(buf_span(&note->bytes));
    if (!key_id_parse(span_of(doc_text(fields, "key", "")), id)) {
        return error_set(err, ST_DAMAGED,
                         ENCRYPTION_NOTE_KEY " is damaged. Remove it from %s, and start a node "
                                             "with --key-file, which writes it anew",
                         store_location(store));
    }
    if (!keys_find(keys, id, &key)) {
        return error_refuse(err, CAUSE_KEY_MISSING,
                            "%s is encrypted with key %s, %s. Start with --key-file and the file "
                            "that holds that key; if it is lost, see docs/encryption.md",
                            store_location(store), id->text,
                            keys == NULL ? "and no key file was given"
                                         : "which the key file lacks");
    }
    return ST_OK;
}

enum status encryption_check(struct store *store, const struct keys *keys, struct error *err)
{
    SCOPED(store_object) note = {0};
    struct key_id id = {0};

    return read_and_check(store, keys, &note, &id, err);
}

enum status encryption_start(struct store *store, const struct keys *keys, struct error *err)
{
    SCOPED(store_object) note = {0};
    SCOPED(buf) text = {0};
    struct key_id id = {0};
    enum status status = read_and_check(store, keys, &note, &id, err);

    if (status != ST_OK || keys == NULL || text_equals(id.text, keys_newest(keys)->id.text)) {
        return status;
    }
    buf_printf(&text, "{\"key\":\"%s\"}\n", keys_newest(keys)->id.text);
    status = id.text[0] == '\0'
                 ? store_create(store, ENCRYPTION_NOTE_KEY, buf_span(&text), err)
                 : store_replace(store, ENCRYPTION_NOTE_KEY, note.tag, buf_span(&text), err);
    if (status == ST_EXISTS || status == ST_CHANGED) {
        /* Another node started at the same time. */
        return encryption_check(store, keys, err);
    }
    return status == ST_OK ? ST_OK : error_wrap(err, status, "write " ENCRYPTION_NOTE_KEY);
}
