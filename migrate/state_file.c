#include "migrate/state_file.h"

#include <string.h>

#include "base/gunzip.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"
#include "migrate/disk.h"
#include "migrate/wrong_file.h"

enum {
    /* Go's own limit. The server's may be lower, and it says so. */
    DEPTH_MAX = 10000
};

static enum status unpack_gzip(struct buf *bytes, struct error *err)
{
    SCOPED(gunzip) gunzip = {0};
    SCOPED(buf) plain = {0};
    struct span piece;

    gunzip_init(&gunzip);
    gunzip.input = buf_span(bytes);
    do {
        if (!gunzip_next(&gunzip, &piece)) {
            return error_refuse(err, CAUSE_MALFORMED,
                                "it is compressed with gzip, but is damaged; copy it again");
        }
        if (plain.len + piece.len > MIGRATE_VERSION_MAX_BYTES) {
            return error_refuse(err, CAUSE_TOO_LARGE,
                                "it holds over %s; check that it is the right file",
                                units_size(MIGRATE_VERSION_MAX_BYTES).text);
        }
        buf_add(&plain, piece);
    } while (piece.len > 0);
    buf_move(bytes, &plain);
    return gunzip.is_whole
               ? ST_OK
               : error_refuse(err, CAUSE_MALFORMED,
                              "it is compressed with gzip, and is cut short; copy it again");
}

static bool is_utf8(struct span text)
{
    bool valid = true;

    for (uint32_t code_point; valid && text.len > 0;) {
        valid = text_next_char(&text, &code_point);
    }
    return valid;
}

static enum status summarize(struct span text, struct tfstate_summary *summary, struct error *err)
{
    static const char subject[] = "the body "; /* The reader's messages are about a request. */
    struct tfstate_reader *reader = tfstate_reader_new(DEPTH_MAX);

    tfstate_reader_add(reader, text);
    bool is_state = tfstate_reader_finish(reader, summary, err) == ST_OK;
    const char *explanation = wrong_file_explain(text, is_state ? summary : NULL);

    tfstate_reader_free(reader);
    if (explanation != NULL) {
        return error_refuse(err, CAUSE_NOT_A_STATE, "%s", explanation);
    }
    if (!is_state && span_starts_with(span_of(err->message), subject)) {
        return error_refuse(err, err->cause, "it %s", err->message + strlen(subject));
    }
    return is_state ? ST_OK : ST_REFUSED;
}

enum status state_file_parse(struct buf *bytes, struct content *content, struct error *err)
{
    struct tfstate_summary summary;

    if ((gunzip_recognizes(buf_span(bytes)) && unpack_gzip(bytes, err) != ST_OK) ||
        text_decode(bytes, err) != ST_OK || summarize(buf_span(bytes), &summary, err) != ST_OK) {
        return ST_REFUSED;
    }
    /* The clients would read each such byte as U+FFFD, and plan to change what held it. */
    if (!is_utf8(buf_span(bytes))) {
        return error_refuse(err, CAUSE_MALFORMED,
                            "it is not UTF-8, so an editor or a shell saved it in a code page such "
                            "as Windows-1252; convert it with iconv, or pull the state again");
    }
    if (!summary.encrypted && summary.format == 0) {
        return error_refuse(err, CAUSE_NOT_A_STATE,
                            "its \"version\" is not a format's number, so the clients cannot read "
                            "it; pull the state again");
    }
    *content = (struct content){body_of_bytes(buf_span(bytes)), summary};
    return ST_OK;
}

static json_t *parse_body(struct body *body)
{
    SCOPED(buf) text = {0};

    body_add_to(body, &text);
    return json_loadb(buf_text(&text), text.len, JSON_ALLOW_NUL, NULL);
}

bool state_file_same(const struct content *a, const struct content *b)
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
    json_auto_t *first = parse_body(a->body);
    json_auto_t *second = parse_body(b->body);
    return json_equal(first, second) != 0;
}
