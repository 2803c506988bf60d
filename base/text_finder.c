#include "base/text_finder.h"

#include <string.h>

#include "base/text.h"

enum {
    /* The stream as it is, and with its escapes undone once, twice, and so on. */
    LEVELS = 7,
    STEP_BYTES = 8192,
    /* An escape that began in the last step can give a few bytes more than this step has. */
    STEP_ROOM = STEP_BYTES + 8 * LEVELS,
    UNICODE_ESCAPE_BYTES = 6,
};

struct level {
    char *window; /* The end of what was searched, with room for a step. */
    size_t kept;
    char escape[UNICODE_ESCAPE_BYTES]; /* One that is not complete yet. */
    size_t escape_len;
    uint32_t high_surrogate;
};

struct text_finder {
    char *text;
    size_t len;
    bool ignores_space;
    bool has_found;
    struct level levels[LEVELS];
    char steps[2][STEP_ROOM];
};

static size_t copy_significant(const struct text_finder *finder, char *to, struct span bytes)
{
    size_t len = 0;

    if (!finder->ignores_space) {
        memcpy(to, bytes.data, bytes.len);
        return bytes.len;
    }
    for (size_t i = 0; i < bytes.len; i++) {
        char byte = bytes.data[i];

        if (byte != ' ' && byte != '\t' && byte != '\r' && byte != '\n') {
            to[len++] = byte;
        }
    }
    return len;
}

struct text_finder *text_finder_new(struct span text)
{
    struct text_finder *finder = mem_alloc(sizeof(*finder));

    finder->ignores_space = memchr(text.data, '\n', text.len) != NULL;
    finder->text = mem_alloc(text.len);
    finder->len = copy_significant(finder, finder->text, text);
    for (size_t i = 0; i < LEVELS; i++) {
        finder->levels[i].window = mem_alloc(finder->len + STEP_ROOM);
    }
    return finder;
}

void text_finder_free(struct text_finder *finder)
{
    if (finder == NULL) {
        return;
    }
    for (size_t i = 0; i < LEVELS; i++) {
        explicit_bzero(finder->levels[i].window, finder->len + STEP_ROOM);
        free(finder->levels[i].window);
    }
    explicit_bzero(finder->text, finder->len);
    free(finder->text);
    explicit_bzero(finder, sizeof(*finder));
    free(finder);
}

void text_finder_reset(struct text_finder *finder)
{
    finder->has_found = false;
    for (size_t i = 0; i < LEVELS; i++) {
        finder->levels[i] = (struct level){.window = finder->levels[i].window};
    }
}

bool text_finder_has_found(const struct text_finder *finder)
{
    return finder->has_found;
}

static size_t put_utf8(char *out, uint32_t code)
{
    static const uint32_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;

    out[0] = (char)(leads[more] | code >> (6 * more));
    for (size_t i = 1; i <= more; i++) {
        out[i] = (char)(0x80 | (code >> (6 * (more - i)) & 0x3f));
    }
    return more + 1;
}

/* Gives the number of bytes that it has put. Half of a surrogate pair puts none. */
static size_t end_unicode_escape(struct level *level, char *out)
{
    uint8_t unit[2];
    uint32_t high = level->high_surrogate;

    level->high_surrogate = 0;
    if (!text_to_bytes_hex((struct span){level->escape + 2, 4}, unit, sizeof(unit))) {
        return 0;
    }
    uint32_t code = (uint32_t)unit[0] << 8 | unit[1];
    if (code >= 0xd800 && code < 0xdc00) {
        level->high_surrogate = code;
        return 0;
    }
    bool is_low = code >= 0xdc00 && code < 0xe000 && high != 0;
    return put_utf8(out, is_low ? 0x10000 + ((high - 0xd800) << 10) + (code - 0xdc00) : code);
}

/* Takes the next byte of an escape. What turns out to be none is put as it came. */
static size_t continue_escape(struct level *level, char byte, char *out)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    static const char digits[] = "0123456789abcdefABCDEF";
    size_t len = level->escape_len;
    const char *letter = len == 1 ? memchr(letters, byte, sizeof(letters) - 1) : NULL;

    level->escape_len = 0;
    if (letter != NULL) {
        *out = meanings[letter - letters];
        return 1;
    }
    if (len == 1 ? byte == 'u' : memchr(digits, byte, sizeof(digits) - 1) != NULL) {
        level->escape[len++] = byte;
        level->escape_len = len % UNICODE_ESCAPE_BYTES;
        return len == UNICODE_ESCAPE_BYTES ? end_unicode_escape(level, out) : 0;
    }
    memcpy(out, level->escape, len);
    out[len] = byte;
    level->escape_len = byte == '\\' ? 1 : 0;
    return len + 1 - level->escape_len;
}

static struct span undo_escapes(struct level *level, struct span bytes, char *out)
{
    size_t len = 0;

    for (size_t at = 0; at < bytes.len; at++) {
        if (level->escape_len > 0) {
            len += continue_escape(level, bytes.data[at], out + len);
            continue;
        }
        const char *backslash = memchr(bytes.data + at, '\\', bytes.len - at);
        size_t plain = backslash == NULL ? bytes.len - at : (size_t)(backslash - bytes.data) - at;

        memcpy(out + len, bytes.data + at, plain);
        len += plain;
        at += plain;
        level->escape[0] = '\\';
        level->escape_len = backslash == NULL ? 0 : 1;
    }
    return (struct span){out, len};
}

static void search_level(struct text_finder *finder, struct level *level, struct span bytes)
{
    size_t len = level->kept + copy_significant(finder, level->window + level->kept, bytes);

    finder->has_found |= memmem(level->window, len, finder->text, finder->len) != NULL;
    level->kept = len < finder->len ? len : finder->len;
    memmove(level->window, level->window + len - level->kept, level->kept);
}

void text_finder_add(struct text_finder *finder, struct span bytes)
{
    for (size_t at = 0; at < bytes.len && !finder->has_found; at += STEP_BYTES) {
        struct span step = span_slice(bytes, at, STEP_BYTES);

        for (size_t i = 0; i < LEVELS; i++) {
            search_level(finder, &finder->levels[i], step);
            step = undo_escapes(&finder->levels[i], step, finder->steps[i % 2]);
        }
    }
}
