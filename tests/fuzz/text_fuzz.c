/* What base/text encodes comes back, and what it cleans is clean. */
#include <assert.h>
#include <string.h>

#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_encodings(struct span text)
{
    SCOPED(buf) url = {0};
    SCOPED(buf) base64 = {0};
    SCOPED(buf) back = {0};

    text_add_url_encoded(&url, text, "/");
    bool decoded = text_add_url_decoded(&back, buf_span(&url));
    assert(decoded ? buf_equals(&back, text) : memchr(text.data, '\0', text.len) != NULL);
    buf_truncate(&back, 0);
    text_add_base64(&base64, text);
    decoded = text_add_base64_decoded(&back, buf_span(&base64));
    assert(decoded && buf_equals(&back, text));
}

static void check_parsers(struct span text)
{
    SCOPED(buf) out = {0};
    unsigned char bytes[4];
    int64_t number = 0;

    text_add_url_decoded(&out, text);
    assert(strlen(buf_text(&out)) == out.len);
    text_add_base64_decoded(&out, text);
    text_to_bytes_hex(text, bytes, sizeof(bytes));
    if (text_to_number(text, INT64_MAX, &number)) {
        SCOPED_FREE char *digits = span_dup(text);
        long long expected = strtoll(digits, NULL, 10);

        assert(number == expected);
    }
}

static void check_cleaning(struct span text)
{
    SCOPED(buf) printable = {0};
    SCOPED(buf) valid = {0};
    char clipped[9];

    text_add_printable(&printable, text);
    assert(text_is_plain(buf_span(&printable)));
    text_copy(clipped, sizeof(clipped), buf_text(&printable));
    assert(text_is_plain(span_of(clipped)));
    text_add_valid(&valid, text);
    for (struct span rest = buf_span(&valid); rest.len > 0;) {
        uint32_t c = 0;
        bool is_char = text_next_char(&rest, &c);

        assert(is_char && c != 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};

    check_encodings(text);
    check_parsers(text);
    check_cleaning(text);
    return 0;
}
