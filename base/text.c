#include "base/text.h"

#include <assert.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <string.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

bool text_next_char(struct span *text, uint32_t *code_point)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t first = (unsigned char)text->data[0];
    size_t len = first < 0x80 ? 1 : first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    bool valid = len > 0 && len <= text->len && first < 0xf8;
    uint32_t value = len == 1 ? first : first & (0x7fU >> len);

    for (size_t i = 1; valid && i < len; i++) {
        valid = is_continuation(text->data[i]);
        value = value << 6 | ((unsigned char)text->data[i] & 0x3fU);
    }
    valid = valid && value >= lowest[len] && value <= 0x10ffff && (value & ~0x7ffU) != 0xd800;
    *code_point = valid ? value : first;
    *text = span_slice(*text, valid ? len : 1, SIZE_MAX);
    return valid;
}

static bool is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f);
}

static bool rearranges_a_line(uint32_t c)
{
    return (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

bool text_is_plain(struct span text)
{
    uint32_t c = 0;

    while (text.len > 0) {
        if (!text_next_char(&text, &c) || is_control(c)) {
            return false;
        }
    }
    return true;
}

bool text_equals(const char *a, const char *b)
{
    return a != NULL && b != NULL && strcmp(a, b) == 0;
}

bool text_list_has(const char *list, const char *word)
{
    for (struct span rest = span_of(list), item; rest.len > 0;) {
        span_cut(&rest, ',', &item);
        if (span_equals(item, span_of(word))) {
            return true;
        }
    }
    return false;
}

size_t text_count(const char *text, char wanted)
{
    size_t count = 0;

    for (; *text != '\0'; text++) {
        count += *text == wanted;
    }
    return count;
}

void text_copy(char *to, size_t size, const char *from)
{
    struct span text = span_of(from);
    size_t len = text.len < size ? text.len : size - 1;

    while (len > 0 && is_continuation(text.data[len])) {
        len--;
    }
    memmove(to, text.data, len);
    to[len] = '\0';
}

bool text_to_number(struct span text, int64_t max, int64_t *number)
{
    int64_t value = 0;

    for (size_t i = 0; i < text.len; i++) {
        int digit = text.data[i] - '0';

        if (digit < 0 || digit > 9 || digit > max || value > (max - digit) / 10) {
            return false;
        }
        value = value * 10 + digit;
    }
    if (text.len > 0) {
        *number = value;
    }
    return text.len > 0;
}

void text_add_valid(struct buf *out, struct span text)
{
    size_t ascii = 0;

    while (ascii < text.len && (signed char)text.data[ascii] > 0) {
        ascii++;
    }
    buf_add(out, span_slice(text, 0, ascii));
    text = span_slice(text, ascii, SIZE_MAX);
    while (text.len > 0) {
        struct span before = text;
        uint32_t c = 0;
        bool valid = text_next_char(&text, &c) && c != 0;

        buf_add(out, valid ? span_slice(before, 0, before.len - text.len) : SPAN("\xef\xbf\xbd"));
    }
}

void text_add_printable(struct buf *out, struct span text)
{
    while (text.len > 0) {
        struct span before = text;
        uint32_t c = 0;

        if (!text_next_char(&text, &c) || is_control(c)) {
            buf_printf(out, "\\x%02x", c);
        } else if (rearranges_a_line(c)) {
            buf_printf(out, "\\u%04x", c);
        } else {
            buf_add(out, span_slice(before, 0, before.len - text.len));
        }
    }
}

void text_add_shell_word(struct buf *out, const char *text)
{
    if (text[0] != '\0' && text[strspn(text, ALPHANUMERIC "%+,-./:@_")] == '\0') {
        buf_add_text(out, text);
        return;
    }
    buf_add_char(out, '\'');
    for (; *text != '\0'; text++) {
        buf_add(out, *text == '\'' ? SPAN("'\\''") : (struct span){text, 1});
    }
    buf_add_char(out, '\'');
}

void text_add_url_encoded(struct buf *out, struct span text, const char *keep)
{
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];

        if (c != '\0' && (strchr(ALPHANUMERIC "-._~", c) != NULL || strchr(keep, c) != NULL)) {
            buf_add_char(out, c);
        } else {
            buf_printf(out, "%%%02X", (unsigned char)c);
        }
    }
}

bool text_add_url_decoded(struct buf *out, struct span text)
{
    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];

        if (c == '%') {
            if (!text_to_bytes_hex(span_slice(text, i + 1, 2), &c, 1)) {
                return false;
            }
            i += 2;
        }
        if (c == '\0') {
            return false;
        }
        buf_add_char(out, c);
    }
    return true;
}

bool text_add_form_decoded(struct buf *out, struct span text)
{
    SCOPED_FREE char *spaced = span_dup(text);

    for (char *plus = strchr(spaced, '+'); plus != NULL; plus = strchr(plus, '+')) {
        *plus = ' ';
    }
    return text_add_url_decoded(out, span_of(spaced));
}

void text_from_bytes_hex(char *hex, const void *bytes, size_t len)
{
    const unsigned char *from = bytes;

    for (size_t i = 0; i < len; i++) {
        hex[2 * i] = "0123456789abcdef"[from[i] >> 4];
        hex[2 * i + 1] = "0123456789abcdef"[from[i] & 0xf];
    }
    hex[2 * len] = '\0';
}

bool text_to_bytes_hex(struct span hex, void *bytes, size_t len)
{
    unsigned char *to = bytes;

    if (hex.len != 2 * len) {
        return false;
    }
    for (size_t i = 0; i < len; i++) {
        int high = OPENSSL_hexchar2int((unsigned char)hex.data[2 * i]);
        int low = OPENSSL_hexchar2int((unsigned char)hex.data[2 * i + 1]);

        if (high < 0 || low < 0) {
            return false;
        }
        to[i] = (unsigned char)(high << 4 | low);
    }
    return true;
}

void text_add_base64(struct buf *out, struct span bytes)
{
    assert(bytes.len < INT_MAX / 2);
    unsigned char *room = (unsigned char *)buf_reserve(out, (bytes.len + 2) / 3 * 4);
    int len = EVP_EncodeBlock(room, (const unsigned char *)bytes.data, (int)bytes.len);
    buf_advance(out, (size_t)len);
}

/* Without branches, since whole states pass through it. */
static bool is_base64_digit(unsigned byte)
{
    return ((byte | 0x20U) - 'a' < 26U) + (byte - '/' < 11U) + (byte == '+') > 0;
}

bool text_add_base64_decoded(struct buf *out, struct span text)
{
    size_t padding = 0;
    bool valid = true;

    if (text.len % 4 != 0 || text.len > INT_MAX) {
        return false;
    }
    while (padding < 2 && padding < text.len && text.data[text.len - 1 - padding] == '=') {
        padding++;
    }
    /* OpenSSL would skip white space, and take '=' anywhere. */
    for (size_t i = 0; i < text.len - padding; i++) {
        valid &= is_base64_digit((unsigned char)text.data[i]);
    }
    if (!valid) {
        return false;
    }
    unsigned char *room = (unsigned char *)buf_reserve(out, text.len / 4 * 3);
    int len = EVP_DecodeBlock(room, (const unsigned char *)text.data, (int)text.len);
    buf_advance(out, len < 0 ? 0 : (size_t)len - padding);
    return len >= 0;
}

/* Swaps the two alphabets, so that a character of the wrong one stays wrong. */
static void swap_base64_alphabets(char *text, size_t len)
{
    static const char pairs[] = "+-/_";

    for (size_t i = 0; i < len; i++) {
        const char *found = memchr(pairs, text[i], sizeof(pairs) - 1);

        if (found != NULL) {
            text[i] = pairs[(found - pairs) ^ 1];
        }
    }
}

void text_add_base64url(struct buf *out, struct span bytes)
{
    SCOPED(buf) standard = {0};

    text_add_base64(&standard, bytes);
    swap_base64_alphabets(standard.data, standard.len);
    buf_add(out, span_slice(buf_span(&standard), 0, strcspn(buf_text(&standard), "=")));
}

bool text_add_base64url_decoded(struct buf *out, struct span text)
{
    SCOPED(buf) standard = {0};

    buf_add(&standard, text);
    if (strchr(buf_text(&standard), '=') != NULL) {
        return false;
    }
    swap_base64_alphabets(standard.data, standard.len);
    while (standard.len % 4 != 0) {
        buf_add_char(&standard, '=');
    }
    return text_add_base64_decoded(out, buf_span(&standard));
}
