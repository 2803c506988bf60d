#include "backend/cloud/state/envelope.h"

#include <string.h>

#include "base/digest.h"
#include "base/json/scan.h"
#include "base/text.h"

enum {
    ATTRIBUTE_DEPTH = 3,
    DEPTH_MAX = 32,
    PIECE_BYTES = 64 * 1024
};

struct envelope {
    struct scanner *scanner;
    void (*take)(void *self, struct span bytes);
    void *self;

    struct buf escape;  /* The start of one. */
    struct buf digits;  /* Base64 that is yet to be decoded. */
    struct buf decoded; /* Room for one piece. */
    bool padded;        /* No more digits may follow. */
    struct digest md5;

    bool state_ended;
    bool has_md5;
    unsigned char claimed_md5[MD5_SIZE];
    struct envelope_facts facts;
    const char *flaw; /* Static text. */
};

static bool has_key(const struct scan_value *value, const char *key)
{
    return span_equals(scan_text_span(&value->key), span_of(key));
}

static bool is_attribute(const struct scan_value *value, const char *key)
{
    return value->depth == ATTRIBUTE_DEPTH && has_key(value, key);
}

static bool enter_value(void *self, const struct scan_value *value)
{
    (void)self;
    return value->type == SCAN_OBJECT &&
           (value->depth == 0 || has_key(value, value->depth == 1 ? "data" : "attributes"));
}

static void decode_digits(struct envelope *envelope)
{
    struct buf *digits = &envelope->digits;
    struct span whole = span_slice(buf_span(digits), 0, digits->len / 4 * 4);

    if (whole.len == 0) {
        return;
    }
    buf_truncate(&envelope->decoded, 0);
    if (envelope->padded || !text_add_base64_decoded(&envelope->decoded, whole)) {
        envelope->flaw = "`state` is not base64";
        return;
    }
    envelope->padded = whole.data[whole.len - 1] == '=';
    envelope->facts.has_state = true;
    digest_add(&envelope->md5, buf_span(&envelope->decoded));
    envelope->take(envelope->self, buf_span(&envelope->decoded));
    memmove(digits->data, digits->data + whole.len, digits->len - whole.len);
    buf_truncate(digits, digits->len - whole.len);
}

/* Some encoders write `/` and `+` as escapes. Returns how much of `raw` it took. */
static size_t unescape_some(struct envelope *envelope, struct span raw)
{
    struct buf *escape = &envelope->escape;

    if (escape->len == 0 && raw.data[0] != '\\') {
        struct span plain = span_slice(raw, 0, PIECE_BYTES);
        const char *backslash = memchr(plain.data, '\\', plain.len);

        plain.len = backslash == NULL ? plain.len : (size_t)(backslash - plain.data);
        buf_add(&envelope->digits, plain);
        return plain.len;
    }
    buf_add(escape, span_slice(raw, 0, 1));
    if (escape->len > 1 && (escape->data[1] != 'u' || escape->len == strlen("\\u002b"))) {
        scan_text_add_unescaped(&envelope->digits, buf_span(escape));
        buf_truncate(escape, 0);
    }
    return 1;
}

static void take_string_piece(void *self, const struct scan_value *value, struct span raw)
{
    struct envelope *envelope = self;

    while (is_attribute(value, "state") && !envelope->state_ended && envelope->flaw == NULL &&
           raw.len > 0) {
        raw = span_slice(raw, unescape_some(envelope, raw), SIZE_MAX);
        decode_digits(envelope);
    }
}

/* What is wrong with the value, or NULL. */
static const char *note_attribute(struct envelope *envelope, const struct scan_value *value)
{
    if (is_attribute(value, "state")) {
        bool repeated = envelope->state_ended;

        envelope->state_ended = true;
        if (repeated) {
            return "`state` comes twice";
        }
        return value->type != SCAN_STRING || envelope->digits.len > 0 ? "`state` is not base64"
                                                                      : NULL;
    }
    if (is_attribute(value, "md5")) {
        envelope->has_md5 = true;
        return text_to_bytes_hex(scan_text_span(&value->text), envelope->claimed_md5, MD5_SIZE)
                   ? NULL
                   : "`md5` is not 32 hexadecimal digits";
    }
    if (is_attribute(value, "force")) {
        envelope->facts.force = value->type == SCAN_TRUE;
        return envelope->facts.force || value->type == SCAN_FALSE ? NULL
                                                                  : "`force` is not true or false";
    }
    return NULL;
}

static void leave_value(void *self, const struct scan_value *value)
{
    struct envelope *envelope = self;

    if (envelope->flaw == NULL && value->type != SCAN_NULL) {
        envelope->flaw = note_attribute(envelope, value);
    }
}

struct envelope *envelope_new(void (*take)(void *self, struct span bytes), void *self)
{
    struct envelope *envelope = mem_alloc(sizeof(*envelope));

    envelope->scanner =
        scanner_new((struct scan_visitor){enter_value, leave_value, envelope, ATTRIBUTE_DEPTH},
                    DEPTH_MAX, SCAN_VECTOR);
    scanner_tap(envelope->scanner, take_string_piece);
    envelope->take = take;
    envelope->self = self;
    digest_init(&envelope->md5, DIGEST_MD5);
    return envelope;
}

void envelope_free(struct envelope *envelope)
{
    if (envelope != NULL) {
        scanner_free(envelope->scanner);
        buf_release(&envelope->escape);
        buf_release(&envelope->digits);
        buf_release(&envelope->decoded);
        digest_release(&envelope->md5);
        free(envelope);
    }
}

void envelope_add(struct envelope *envelope, struct span bytes)
{
    scanner_add(envelope->scanner, bytes);
}

static const char *find_flaw(struct envelope *envelope, struct error *scratch)
{
    unsigned char md5[MD5_SIZE];

    if (scanner_finish(envelope->scanner, scratch) != ST_OK) {
        return "it is cut short, nested too deep, or not JSON";
    }
    if (envelope->flaw != NULL || !envelope->facts.has_state) {
        return envelope->flaw;
    }
    if (!envelope->has_md5) {
        return "`md5` is missing";
    }
    digest_finish(&envelope->md5, md5);
    return memcmp(md5, envelope->claimed_md5, MD5_SIZE) == 0
               ? NULL
               : "`state` does not match `md5`, so it was changed on the way";
}

enum status envelope_finish(struct envelope *envelope, struct envelope_facts *facts,
                            struct error *err)
{
    const char *flaw = find_flaw(envelope, err);

    if (flaw != NULL) {
        return error_refuse(err, CAUSE_MALFORMED,
                            "the upload cannot be read: %s. Nothing was stored. Send it again, "
                            "with `state push errored.tfstate` if the client saved that file",
                            flaw);
    }
    *facts = envelope->facts;
    return ST_OK;
}
