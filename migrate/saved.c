#include "migrate/saved.h"

#include <string.h>

#include "base/text.h"
#include "migrate/decoder.h"
#include "migrate/near_miss.h"

#define SAVED_MAX_BYTES (INT64_C(2) << 30)

enum {
    /* Go's own limit. The server's may be lower, and it says so. */
    DEPTH_MAX = 10000,
    UTF8_CHAR_MAX = 4
};

struct saved {
    struct decoder *decoder;
    struct tfstate_reader *reader;
    struct body_writer *writer;
    char partial[UTF8_CHAR_MAX]; /* The bytes so far of a character beyond ASCII. */
    size_t partial_len;
    bool has_stray_byte;
};

static void check_utf8(struct saved *saved, struct span bytes)
{
    for (size_t i = 0; i < bytes.len && !saved->has_stray_byte; i++) {
        if ((unsigned char)bytes.data[i] < 0x80 && saved->partial_len == 0) {
            continue;
        }
        saved->partial[saved->partial_len++] = bytes.data[i];

        struct span character = {saved->partial, saved->partial_len};
        uint32_t code_point = 0;
        if (text_next_char(&character, &code_point)) {
            saved->partial_len = 0;
        }
        saved->has_stray_byte = saved->partial_len == UTF8_CHAR_MAX;
    }
}

static void take_text(void *self, struct span bytes)
{
    struct saved *saved = self;

    check_utf8(saved, bytes);
    tfstate_reader_add(saved->reader, bytes);
    body_writer_add(saved->writer, bytes);
}

struct saved *saved_new(void)
{
    struct saved *saved = mem_alloc(sizeof(*saved));

    saved->decoder = decoder_new(take_text, saved, SAVED_MAX_BYTES);
    saved->reader = tfstate_reader_new(DEPTH_MAX);
    saved->writer = body_writer_new();
    return saved;
}

void saved_free(struct saved *saved)
{
    if (saved != NULL) {
        decoder_free(saved->decoder);
        tfstate_reader_free(saved->reader);
        body_writer_free(saved->writer);
        free(saved);
    }
}

enum status saved_add(void *saved, struct span bytes, struct error *err)
{
    struct decoder *decoder = ((struct saved *)saved)->decoder;

    return decoder_add(decoder, bytes) ? ST_OK : decoder_finish(decoder, err);
}

/* The reader speaks of a request. */
static enum status speak_of_a_file(struct error *err)
{
    static const char subject[] = "the body ";

    return span_starts_with(span_of(err->message), subject)
               ? error_refuse(err, err->cause, "it %s", err->message + strlen(subject))
               : ST_REFUSED;
}

enum status saved_finish(struct saved *saved, struct content *content, struct error *err)
{
    struct tfstate_summary summary;

    if (decoder_finish(saved->decoder, err) != ST_OK) {
        return ST_REFUSED;
    }
    SCOPED_BODY *body = body_writer_finish(saved->writer);
    bool is_state = tfstate_reader_finish(saved->reader, &summary, err) == ST_OK;
    const char *verdict = near_miss(body, is_state ? &summary : NULL);

    if (verdict != NULL) {
        return error_refuse(err, CAUSE_NOT_A_STATE, "%s", verdict);
    }
    if (!is_state) {
        return speak_of_a_file(err);
    }
    /* The clients would read each such byte as U+FFFD, and plan to change what held it. */
    if (saved->has_stray_byte || saved->partial_len > 0) {
        return error_refuse(err, CAUSE_MALFORMED,
                            "it is not UTF-8, so an editor or a shell saved it in a code page such "
                            "as Windows-1252; convert it with iconv, or pull the state again");
    }
    if (!summary.encrypted && summary.format == 0) {
        return error_refuse(err, CAUSE_NOT_A_STATE,
                            "its \"version\" is not a format's number, so the clients cannot read "
                            "it; pull the state again");
    }
    *content = (struct content){body_share(body), summary};
    return ST_OK;
}

static size_t read_piece(void *room, size_t len, void *reader)
{
    return body_reader_read(reader, room, len);
}

static json_t *parse(struct body *body)
{
    struct body_reader *reader = body_reader_new(body);
    json_t *parsed = json_load_callback(read_piece, reader, JSON_ALLOW_NUL, NULL);

    body_reader_free(reader);
    return parsed;
}

bool saved_same(const struct content *a, const struct content *b)
{
    if (sha256_equals(a->body->digest, b->body->digest)) {
        return true;
    }
    if (a->summary.serial != b->summary.serial ||
        !text_equals(a->summary.lineage, b->summary.lineage)) {
        return false;
    }
    /* Only such a tie is worth the memory of a parse. What jansson cannot hold counts as different.
     */
    json_auto_t *first = parse(a->body);
    json_auto_t *second = parse(b->body);
    return json_equal(first, second) != 0;
}
