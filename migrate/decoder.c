#include "migrate/decoder.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "backend/tfstate/bom.h"
#include "base/units.h"

enum {
    PIECE_BYTES = 64 * 1024,
    SNIFF_BYTES = 4,
    GZIP_ONLY = 16 + MAX_WBITS
};

enum encoding {
    ENCODING_UTF8,
    ENCODING_UTF16_LE,
    ENCODING_UTF16_BE,
};

/* Holds back the first bytes of a stream, which say what it is. */
struct sniff {
    unsigned char bytes[SNIFF_BYTES];
    size_t len;
    bool done;
};

struct decoder {
    struct sniff outer;
    bool is_gzip;
    bool gzip_ended;
    z_stream gzip;

    struct sniff inner;
    enum encoding encoding;
    bool mid_unit;
    unsigned char first_byte;
    uint32_t high_surrogate;

    struct bom_filter bom;
    int64_t size;
    int64_t limit;
    const char *problem;
};

#define BROKEN_UTF16 "it is UTF-16, but is cut short or damaged; save it again"

struct decoder *decoder_new(void (*take)(void *self, struct span bytes), void *self, int64_t limit)
{
    struct decoder *decoder = mem_alloc(sizeof(*decoder));

    decoder->bom = (struct bom_filter){.take = take, .self = self};
    decoder->limit = limit;
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    if (decoder != NULL && decoder->is_gzip) {
        inflateEnd(&decoder->gzip);
    }
    free(decoder);
}

static bool is_sound(const struct decoder *decoder)
{
    return decoder->problem == NULL && decoder->size <= decoder->limit;
}

/* Takes from `bytes`. True once only: when it has enough, or the stream ends. */
static bool sniff_fill(struct sniff *sniff, struct span *bytes, bool at_end)
{
    if (sniff->done) {
        return false;
    }
    for (; sniff->len < SNIFF_BYTES && bytes->len > 0; *bytes = span_slice(*bytes, 1, SIZE_MAX)) {
        sniff->bytes[sniff->len++] = (unsigned char)bytes->data[0];
    }
    sniff->done = at_end || sniff->len == SNIFF_BYTES;
    return sniff->done;
}

static struct span sniff_span(const struct sniff *sniff)
{
    return (struct span){(const char *)sniff->bytes, sniff->len};
}

static void emit(struct decoder *decoder, struct span bytes)
{
    decoder->size += (int64_t)bytes.len;
    if (is_sound(decoder)) {
        bom_filter_add(&decoder->bom, bytes);
    }
}

static void add_unit(struct decoder *decoder, uint32_t unit, struct buf *out)
{
    static const unsigned leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    bool is_low = (unit & 0xfc00) == 0xdc00;

    if (is_low != (decoder->high_surrogate != 0)) {
        decoder->problem = BROKEN_UTF16;
        return;
    }
    if ((unit & 0xfc00) == 0xd800) {
        decoder->high_surrogate = unit;
        return;
    }
    uint32_t point =
        is_low ? 0x10000 + ((decoder->high_surrogate & 0x3ff) << 10) + (unit & 0x3ff) : unit;
    int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    decoder->high_surrogate = 0;
    buf_add_char(out, (char)(leads[tail] | point >> (6 * tail)));
    while (tail-- > 0) {
        buf_add_char(out, (char)(0x80 | ((point >> (6 * tail)) & 0x3f)));
    }
}

static void convert(struct decoder *decoder, struct span bytes)
{
    SCOPED(buf) out = {0};

    if (decoder->encoding == ENCODING_UTF8) {
        emit(decoder, bytes);
        return;
    }
    for (size_t i = 0; i < bytes.len; i++) {
        uint32_t byte = (unsigned char)bytes.data[i];
        uint32_t first = decoder->first_byte;

        if (decoder->mid_unit) {
            add_unit(decoder,
                     decoder->encoding == ENCODING_UTF16_LE ? byte << 8 | first : first << 8 | byte,
                     &out);
        }
        decoder->first_byte = (unsigned char)byte;
        decoder->mid_unit = !decoder->mid_unit;
    }
    emit(decoder, buf_span(&out));
}

/* Without a mark, the zero half of a first character in ASCII shows the byte order. */
static void choose_encoding(struct decoder *decoder)
{
    struct span start = sniff_span(&decoder->inner);
    const unsigned char *bytes = decoder->inner.bytes;

    if (span_equals(start, SPAN("\xff\xfe\0\0")) || span_equals(start, SPAN("\0\0\xfe\xff"))) {
        decoder->problem = "it is UTF-32; save it as UTF-8";
    } else if (start.len < 2) {
        decoder->encoding = ENCODING_UTF8;
    } else if (span_starts_with(start, "\xff\xfe") || (bytes[0] != 0 && bytes[1] == 0)) {
        decoder->encoding = ENCODING_UTF16_LE;
    } else if (span_starts_with(start, "\xfe\xff") || (bytes[0] == 0 && bytes[1] != 0)) {
        decoder->encoding = ENCODING_UTF16_BE;
    }
}

static void add_text(struct decoder *decoder, struct span bytes, bool at_end)
{
    if (sniff_fill(&decoder->inner, &bytes, at_end)) {
        choose_encoding(decoder);
        convert(decoder, sniff_span(&decoder->inner));
    }
    convert(decoder, bytes);
}

/* A gzip file may be several members, one after the other. */
static void unpack(struct decoder *decoder, struct span bytes)
{
    z_stream *gzip = &decoder->gzip;

    if (!decoder->is_gzip) {
        add_text(decoder, bytes, false);
        return;
    }
    SCOPED_FREE char *piece = mem_resize(NULL, PIECE_BYTES, 1);
    gzip->next_in = (const Bytef *)bytes.data;
    gzip->avail_in = (uInt)bytes.len;
    for (bool full = false; is_sound(decoder) && (gzip->avail_in > 0 || full);) {
        if (decoder->gzip_ended) {
            inflateReset(gzip);
        }
        gzip->next_out = (Bytef *)piece;
        gzip->avail_out = PIECE_BYTES;
        int result = inflate(gzip, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
            decoder->problem = "it is compressed with gzip, but is damaged; copy it again";
        }
        decoder->gzip_ended = result == Z_STREAM_END;
        full = gzip->avail_out == 0 && !decoder->gzip_ended;
        add_text(decoder, (struct span){piece, PIECE_BYTES - gzip->avail_out}, false);
    }
}

static void add_piece(struct decoder *decoder, struct span bytes, bool at_end)
{
    if (sniff_fill(&decoder->outer, &bytes, at_end)) {
        decoder->is_gzip = span_starts_with(sniff_span(&decoder->outer), "\x1f\x8b");
        if (decoder->is_gzip && inflateInit2(&decoder->gzip, GZIP_ONLY) != Z_OK) {
            abort();
        }
        unpack(decoder, sniff_span(&decoder->outer));
    }
    unpack(decoder, bytes);
}

bool decoder_add(struct decoder *decoder, struct span bytes)
{
    for (size_t at = 0; at < bytes.len && is_sound(decoder); at += PIECE_BYTES) {
        add_piece(decoder, span_slice(bytes, at, PIECE_BYTES), false);
    }
    return is_sound(decoder);
}

enum status decoder_finish(struct decoder *decoder, struct error *err)
{
    add_piece(decoder, SPAN(""), true);
    add_text(decoder, SPAN(""), true);
    bom_filter_finish(&decoder->bom);
    if (is_sound(decoder) && decoder->is_gzip && !decoder->gzip_ended) {
        decoder->problem = "it is compressed with gzip, and is cut short; copy it again";
    }
    if (is_sound(decoder) && (decoder->mid_unit || decoder->high_surrogate != 0)) {
        decoder->problem = BROKEN_UTF16;
    }
    if (decoder->problem != NULL) {
        return error_refuse(err, CAUSE_MALFORMED, "%s", decoder->problem);
    }
    return is_sound(decoder) ? ST_OK
                             : error_refuse(err, CAUSE_TOO_LARGE,
                                            "it holds over %s; check that it is the right file",
                                            units_size(decoder->limit).text);
}
