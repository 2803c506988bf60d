#include "base/json/scan_text.h"

#include <stdint.h>
#include <string.h>

#include "base/text.h"

enum {
    REPLACEMENT = 0xfffd,
    LONG_S = 0x17f,
    KELVIN_SIGN = 0x212a
};

static bool peek_code_unit(struct span raw, uint32_t *unit)
{
    unsigned char bytes[2];

    if (!span_starts_with(raw, "\\u") || !text_to_bytes_hex(span_slice(raw, 2, 4), bytes, 2)) {
        return false;
    }
    *unit = (uint32_t)bytes[0] << 8 | bytes[1];
    return true;
}

static uint32_t take_escape(struct span *raw)
{
    static const char letters[] = "bfnrt";
    uint32_t high = 0;
    uint32_t low = 0;

    if (!peek_code_unit(*raw, &high)) {
        const char *escaped = span_slice(*raw, 1, 1).data;
        const char *letter = strchr(letters, *escaped);

        *raw = span_slice(*raw, 2, SIZE_MAX);
        return (unsigned char)(letter == NULL ? *escaped : "\b\f\n\r\t"[letter - letters]);
    }
    *raw = span_slice(*raw, 6, SIZE_MAX);
    if ((high & 0xf800) != 0xd800) {
        return high;
    }
    if (high >= 0xdc00 || !peek_code_unit(*raw, &low) || (low & 0xfc00) != 0xdc00) {
        return REPLACEMENT;
    }
    *raw = span_slice(*raw, 6, SIZE_MAX);
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/* Returns how many of the four bytes it took. */
static size_t encode(char *bytes, uint32_t c)
{
    static const uint32_t lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t len = c < 0x80 ? 1 : c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;

    for (size_t i = len - 1; i > 0; i--, c >>= 6) {
        bytes[i] = (char)(0x80 | (c & 0x3f));
    }
    bytes[0] = (char)(lead[len] | c);
    return len;
}

static void add_char(struct scan_text *text, uint32_t c)
{
    char bytes[4];
    size_t len = encode(bytes, c);

    if (text->len + len > SCAN_TEXT_MAX) {
        text->clipped = true;
        return;
    }
    memcpy(text->data + text->len, bytes, len);
    text->len += len;
}

void scan_text_add_char(struct buf *out, uint32_t code_point)
{
    buf_advance(out, encode(buf_reserve(out, 4), code_point));
}

void scan_text_unescape_next(struct buf *out, struct span *raw)
{
    if (raw->len > 1 && raw->data[0] == '\\') {
        scan_text_add_char(out, take_escape(raw));
    } else {
        buf_add(out, span_slice(*raw, 0, 1));
        *raw = span_slice(*raw, 1, SIZE_MAX);
    }
}

void scan_text_add_unescaped(struct buf *out, struct span raw)
{
    while (raw.len > 0) {
        const char *escape = memchr(raw.data, '\\', raw.len);
        size_t plain = escape == NULL ? raw.len : (size_t)(escape - raw.data);

        buf_add(out, span_slice(raw, 0, plain));
        raw = span_slice(raw, plain, SIZE_MAX);
        if (escape != NULL) {
            scan_text_unescape_next(out, &raw);
        }
    }
}

/* Adds the bytes at the start of `raw` that stand for themselves, as far as they fit. Returns how
 * many. */
static size_t add_plain(struct scan_text *text, struct span raw)
{
    size_t room = SCAN_TEXT_MAX - text->len;
    size_t most = raw.len < room ? raw.len : room;
    char *out = text->data + text->len;
    size_t len = 0;

    for (; len < most && raw.data[len] != '\\' && (unsigned char)raw.data[len] < 0x80; len++) {
        out[len] = raw.data[len];
    }
    text->len += len;
    return len;
}

void scan_text_decode(struct scan_text *text, struct span raw)
{
    text->len = 0;
    text->clipped = false;
    while (raw.len > 0 && !text->clipped) {
        size_t plain = add_plain(text, raw);
        uint32_t c = 0;

        if (plain == raw.len) {
            break;
        }
        raw = (struct span){raw.data + plain, raw.len - plain};
        if (raw.data[0] == '\\') {
            c = take_escape(&raw);
        } else if (!text_next_char(&raw, &c)) {
            c = REPLACEMENT;
        }
        add_char(text, c);
    }
    text->data[text->len] = '\0';
}

struct span scan_text_span(const struct scan_text *text)
{
    return (struct span){text->data, text->len};
}

/* Unicode folds just two other letters onto ASCII ones. */
static uint32_t fold(uint32_t c)
{
    return c == LONG_S ? 's' : c == KELVIN_SIGN ? 'k' : c >= 'A' && c <= 'Z' ? c + 'a' - 'A' : c;
}

bool scan_text_names(const struct scan_text *key, const char *name)
{
    struct span rest = scan_text_span(key);

    for (; rest.len > 0 && *name != '\0'; name++) {
        uint32_t c = (unsigned char)rest.data[0];

        if (c < 0x80) {
            rest = (struct span){rest.data + 1, rest.len - 1};
        } else {
            text_next_char(&rest, &c);
        }
        if (fold(c) != (unsigned char)*name) {
            return false;
        }
    }
    return rest.len == 0 && *name == '\0';
}
