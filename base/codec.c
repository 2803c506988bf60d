#include "base/codec.h"

/* Takes over `value`. NULL removes the member. */
static void set_member(json_t *object, const char *key, json_t *value)
{
    if (value == NULL) {
        json_object_del(object, key);
    } else {
        json_object_set_new(object, key, value);
    }
}

void codec_put_record(json_t *object, const char *key, json_t *value, json_t *blank)
{
    set_member(object, key, json_equal(value, blank) ? NULL : json_incref(value));
    json_decref(value);
    json_decref(blank);
}

const char *field_get_text(const json_t *object, const char *key)
{
    return doc_text(object, key, "");
}

void field_put_text(json_t *object, const char *key, const char *value)
{
    set_member(object, key, doc_string(value != NULL ? value : ""));
}

const char *field_get_text_or_null(const json_t *object, const char *key)
{
    return doc_text(object, key, NULL);
}

void field_put_text_or_null(json_t *object, const char *key, const char *value)
{
    set_member(object, key, value != NULL ? doc_string(value) : NULL);
}

int64_t field_get_number(const json_t *object, const char *key)
{
    return doc_number(object, key, 0);
}

void field_put_number(json_t *object, const char *key, int64_t value)
{
    set_member(object, key, json_integer(value));
}

int64_t field_get_number_or_zero(const json_t *object, const char *key)
{
    return doc_number(object, key, 0);
}

void field_put_number_or_zero(json_t *object, const char *key, int64_t value)
{
    set_member(object, key, value != 0 ? json_integer(value) : NULL);
}

int64_t field_get_number_or_none(const json_t *object, const char *key)
{
    return doc_number(object, key, NUMBER_NONE);
}

void field_put_number_or_none(json_t *object, const char *key, int64_t value)
{
    set_member(object, key, value != NUMBER_NONE ? json_integer(value) : NULL);
}

bool field_get_boolean(const json_t *object, const char *key)
{
    return doc_flag(object, key);
}

void field_put_boolean(json_t *object, const char *key, bool value)
{
    set_member(object, key, json_boolean(value));
}

bool field_get_flag(const json_t *object, const char *key)
{
    return doc_flag(object, key);
}

void field_put_flag(json_t *object, const char *key, bool value)
{
    set_member(object, key, value ? json_true() : NULL);
}

const json_t *field_get_json(const json_t *object, const char *key)
{
    return json_object_get(object, key);
}

void field_put_json(json_t *object, const char *key, const json_t *value)
{
    set_member(object, key, json_deep_copy(value));
}
