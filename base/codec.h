/* Typed records. One list of fields gives a struct, its decoder from a JSON object, and its
 * encoder:
 *
 *     #define PIN_FIELDS(X) X(text, actor) X(number, of_version)
 *     CODEC_DECLARE(pin, PIN_FIELDS)     in a header: struct pin, pin_decode and pin_encode
 *     CODEC_DEFINE(pin, PIN_FIELDS)      in its source file
 *
 * A decoded struct borrows from the object, which it keeps as `json`. Decoding NULL gives a blank
 * one. Encoding makes a new object, which also has the members of `json` that the list lacks, so
 * what a later release has added is kept. A member of another type counts as missing.
 *
 *     Type             In C              If missing     Written
 *     text             const char *      ""             always
 *     text_or_null     const char *      NULL           unless NULL
 *     number           int64_t           0              always
 *     number_or_zero   int64_t           0              unless 0
 *     number_or_none   int64_t           NUMBER_NONE    unless NUMBER_NONE
 *     boolean          bool              false          always
 *     flag             bool              false          if true
 *     json             const json_t *    NULL           unless NULL
 *     OTHER            struct OTHER      blank          as an object, unless blank
 *     OTHER_inline     struct OTHER      blank          its members go into this same object
 */
#pragma once

#include "base/doc.h"

enum {
    NUMBER_NONE = -1
};

#define CODEC_TYPE(name, type)                                                                     \
    typedef type field_##name;                                                                     \
    field_##name field_get_##name(const json_t *object, const char *key);                          \
    void field_put_##name(json_t *object, const char *key, field_##name value);

CODEC_TYPE(text, const char *)
CODEC_TYPE(text_or_null, const char *)
CODEC_TYPE(number, int64_t)
CODEC_TYPE(number_or_zero, int64_t)
CODEC_TYPE(number_or_none, int64_t)
CODEC_TYPE(boolean, bool)
CODEC_TYPE(flag, bool)
CODEC_TYPE(json, const json_t *)

/* For the macros below. Takes over `value` and `blank`, and leaves `value` out if they are equal.
 */
void codec_put_record(json_t *object, const char *key, json_t *value, json_t *blank);

#define CODEC_MEMBER(type, name) field_##type name;
#define CODEC_GET(type, name) .name = field_get_##type(json, #name),
#define CODEC_PUT(type, name) field_put_##type(json, #name, value.name);

#define CODEC_DECLARE(name, FIELDS)                                                                \
    struct name {                                                                                  \
        const json_t *json;                                                                        \
        FIELDS(CODEC_MEMBER)                                                                       \
    };                                                                                             \
    struct name name##_decode(const json_t *json);                                                 \
    json_t *name##_encode(const struct name *value);                                               \
    CODEC_TYPE(name, struct name)                                                                  \
    CODEC_TYPE(name##_inline, struct name)

#define CODEC_DEFINE(name, FIELDS)                                                                 \
    struct name name##_decode(const json_t *json)                                                  \
    {                                                                                              \
        return (struct name)                                                                       \
        {                                                                                          \
            .json = json_is_object(json) ? json : NULL, FIELDS(CODEC_GET)                          \
        };                                                                                         \
    }                                                                                              \
    struct name field_get_##name##_inline(const json_t *object, const char *key)                   \
    {                                                                                              \
        (void)key;                                                                                 \
        return name##_decode(object);                                                              \
    }                                                                                              \
    void field_put_##name##_inline(json_t * json, const char *key, struct name value)              \
    {                                                                                              \
        (void)key;                                                                                 \
        FIELDS(CODEC_PUT)                                                                          \
    }                                                                                              \
    json_t *name##_encode(const struct name *value)                                                \
    {                                                                                              \
        json_t *json = value->json != NULL ? json_deep_copy(value->json) : json_object();          \
        field_put_##name##_inline(json, NULL, *value);                                             \
        return json;                                                                               \
    }                                                                                              \
    struct name field_get_##name(const json_t *object, const char *key)                            \
    {                                                                                              \
        return name##_decode(json_object_get(object, key));                                        \
    }                                                                                              \
    void field_put_##name(json_t *object, const char *key, struct name value)                      \
    {                                                                                              \
        struct name blank = name##_decode(NULL);                                                   \
        codec_put_record(object, key, name##_encode(&value),                                       \
                         value.json != NULL ? NULL : name##_encode(&blank));                       \
    }
