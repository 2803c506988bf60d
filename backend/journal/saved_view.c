#include "backend/journal/saved_view.h"

#include <string.h>

#include "backend/journal/internal.h"
#include "backend/journal/sealed_object.h"
#include "base/text.h"

CODEC_DEFINE(saved_view, SAVED_VIEW_FIELDS)

void loaded_view_release(struct loaded_view *view)
{
    json_decref(view->state);
    entry_release(&view->last);
}

/* "tokens" for system/tokens. */
static const char *object_name_of(const char *journal)
{
    return strrchr(journal, '/') + 1;
}

enum status saved_view_load(struct journals *journals, const char *journal,
                            const struct entry *head, struct loaded_view *view, struct error *err)
{
    SCOPED(sealed_object) object = {0};
    enum status status = sealed_object_read(journals, object_name_of(journal), &object, err);
    struct saved_view saved = saved_view_decode(object.record);
    bool requires_mac = keys_authentication(journals->shared->keys) == AUTHENTICATION_ON;

    if (status != ST_OK || object.body == NULL || saved.covers < 1 || saved.covers > head->number ||
        (requires_mac && !saved.authenticated)) {
        return status == ST_UNAVAILABLE ? status : ST_OK;
    }
    status = journal_read(journals, journal, saved.covers, &view->last, err);
    if (status == ST_OK && view->last.record != NULL &&
        text_equals(saved.covers_record, sha256_to_hex(view->last.record_hash).text)) {
        view->rewound = saved.rewound;
        status = body_parse(object.body, &view->state, err);
    }
    return status == ST_UNAVAILABLE ? status : ST_OK;
}

static bool has_text(const struct sealed_object *object, struct span text)
{
    SCOPED(buf) stored = {0};
    struct error ignored;

    return object->body != NULL && body_unpack(object->body, &stored, &ignored) == ST_OK &&
           span_equals(buf_span(&stored), text);
}

enum status saved_view_store(struct journals *journals, const char *journal,
                             const struct saved_view *view, const json_t *state, struct error *err)
{
    SCOPED(sealed_object) object = {0};
    SCOPED(buf) text = {0};

    journals = journals_no_retry(journals);

    enum status status = sealed_object_read(journals, object_name_of(journal), &object, err);
    struct saved_view saved = saved_view_decode(object.record);
    if (status != ST_OK && status != ST_ABSENT && status != ST_DAMAGED) {
        return status;
    }
    doc_dump(state, &text);
    if (text_equals(saved.covers_record, view->covers_record) &&
        saved.authenticated == view->authenticated && has_text(&object, buf_span(&text))) {
        return ST_OK;
    }
    json_auto_t *fields = saved_view_encode(view);
    SCOPED_BODY *body = body_of_bytes(buf_span(&text));
    return sealed_object_write(journals, object_name_of(journal), object.tag, fields, body, err);
}
