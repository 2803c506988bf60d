#include "lockd/lock_file.h"

#include "base/doc.h"
#include "base/text.h"

void lock_file_release(struct lock_file *file)
{
    lock_release(&file->lock);
    *file = (struct lock_file){0};
}

/* JSON holds only UTF-8, and an ID must come back byte for byte, so '%' and all that is not
 * printable ASCII is percent-encoded. */
static void set_bytes(json_t *object, const char *key, const char *bytes)
{
    SCOPED(buf) encoded = {0};

    text_add_url_encoded(&encoded, span_of(bytes), " !\"#$&'()*+,/:;<=>?@[\\]^`{|}");
    doc_set_text(object, key, buf_text(&encoded));
}

static char *get_bytes(const json_t *object, const char *key)
{
    const char *encoded = doc_text(object, key, NULL);
    SCOPED(buf) bytes = {0};

    if (encoded == NULL || !text_add_url_decoded(&bytes, span_of(encoded))) {
        return NULL;
    }
    return mem_strdup(buf_text(&bytes));
}

void lock_file_format(const struct lock_file *file, struct buf *out)
{
    json_auto_t *object = mem_check(json_object());

    set_bytes(object, "name", file->lock.name);
    set_bytes(object, "id", file->lock.id);
    doc_set_number(object, "base", file->lock.base);
    doc_set_number(object, "taken_ms", file->lock.taken_ms);
    doc_set_number(object, "renewed_ms", file->renewed_ms);
    doc_set_number(object, "ttl_ms", file->ttl_ms);
    doc_set_number(object, "ttl_from_ms", file->ttl_from_ms);
    set_bytes(object, "info", file->lock.info);
    doc_dump(object, out);
    buf_add_char(out, '\n');
}

bool lock_file_parse(struct span text, struct lock_file *file)
{
    json_auto_t *object = doc_parse(text);
    struct lock_file found = {
        .lock.name = get_bytes(object, "name"),
        .lock.id = get_bytes(object, "id"),
        .lock.info = get_bytes(object, "info"),
        .lock.base = doc_number(object, "base", INT64_MIN),
        .lock.taken_ms = doc_number(object, "taken_ms", -1),
        .renewed_ms = doc_number(object, "renewed_ms", -1),
        .ttl_ms = doc_number(object, "ttl_ms", -1),
        .ttl_from_ms = doc_number(object, "ttl_from_ms", -1),
    };

    if (found.lock.name == NULL || found.lock.id == NULL || found.lock.info == NULL ||
        found.lock.base < LOCK_NO_BASE || found.lock.taken_ms < 0 || found.renewed_ms < 0 ||
        found.ttl_ms < 0 || found.ttl_from_ms < 0) {
        lock_file_release(&found);
        return false;
    }
    lock_file_release(file);
    *file = found;
    return true;
}
