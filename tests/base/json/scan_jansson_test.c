/* The scanner against an independent parser, on seeded random documents. */
#include <jansson.h>

#include "base/json/scan.h"
#include "tests/support/unit.h"

#define PICK(seed, choices) ((choices)[below(seed, COUNT_OF(choices))])

enum {
    DOCUMENTS = 2000,
    MUTANTS = 20000,
    NESTING = 4,
    DEPTH = 16,
    FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL
};

static size_t below(uint64_t *seed, size_t bound)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(*seed >> 33) % bound;
}

static void add_space(uint64_t *seed, struct buf *out)
{
    static const char *const spaces[] = {"", "", "", " ", "\t", "\r\n", "\n                    "};

    buf_add_text(out, PICK(seed, spaces));
}

static void add_string(uint64_t *seed, struct buf *out)
{
    static const char *const parts[] = {"a",       "Z",
                                        " ",       "é",
                                        "日",      "🙂",
                                        "\\\"",    "\\\\",
                                        "\\/",     "\\n",
                                        "\\t",     "\\u00e9",
                                        "\\u001F", "\\ud83d\\uDE42",
                                        "{]:,",    "arn:aws:iam::role/name"};

    buf_add_char(out, '"');
    for (size_t count = below(seed, 6); count > 0; count--) {
        buf_add_text(out, PICK(seed, parts));
    }
    buf_add_char(out, '"');
}

/* NOLINTNEXTLINE(misc-no-recursion): NESTING bounds it. */
static void add_value(uint64_t *seed, size_t depth, struct buf *out)
{
    static const char *const scalars[] = {"true", "false", "null",    "0",    "-0",    "7",
                                          "-120", "0.25",  "10.5E-3", "1e10", "-2e+2", "0e0"};
    size_t kind = depth == 0 ? below(seed, 10) : below(seed, depth < NESTING ? 4 : 2);

    add_space(seed, out);
    if (kind == 0) {
        buf_add_text(out, PICK(seed, scalars));
    } else if (kind == 1) {
        add_string(seed, out);
    } else {
        bool object = kind % 2 == 0;

        buf_add_char(out, object ? '{' : '[');
        for (size_t count = below(seed, 4); count > 0; count--) {
            if (object) {
                add_string(seed, out);
                add_space(seed, out);
                buf_add_char(out, ':');
            }
            add_value(seed, depth + 1, out);
            buf_add_text(out, count > 1 ? "," : "");
        }
        add_space(seed, out);
        buf_add_char(out, object ? '}' : ']');
    }
    add_space(seed, out);
}

/* Builds the document again from what the visitor is told. */
struct builder {
    struct span text;
    json_t *open[DEPTH + 1];
    json_t *document;
    bool check_extents;
};

static bool enter(void *self, const struct scan_value *value)
{
    struct builder *builder = self;

    builder->open[value->depth] = value->type == SCAN_OBJECT ? json_object() : json_array();
    return true;
}

static json_t *take_value(struct builder *builder, const struct scan_value *value)
{
    json_t *opened = builder->open[value->depth];

    builder->open[value->depth] = NULL;
    switch (value->type) {
    case SCAN_NULL:
        return json_null();
    case SCAN_FALSE:
    case SCAN_TRUE:
        return json_boolean(value->type == SCAN_TRUE);
    case SCAN_NUMBER:
        return json_real(strtod(value->text.data, NULL));
    case SCAN_STRING:
        return json_stringn(value->text.data, value->text.len);
    default:
        return opened;
    }
}

static void leave(void *self, const struct scan_value *value)
{
    struct builder *builder = self;
    json_t *built = take_value(builder, value);

    if (builder->check_extents) {
        size_t len = (size_t)(value->end - value->start);
        json_auto_t *there = json_loadb(builder->text.data + value->start, len, FLAGS, NULL);

        assert_true(json_equal(built, there));
    }
    if (value->parent == NULL) {
        builder->document = built;
    } else if (value->parent->type == SCAN_OBJECT) {
        json_object_set_new(builder->open[value->depth - 1], value->key.data, built);
    } else {
        json_array_append_new(builder->open[value->depth - 1], built);
    }
}

/* Expects the scanner to find `expected`, or to refuse the text if that is NULL. */
static void compare(uint64_t *seed, struct span text, const json_t *expected)
{
    struct builder builder = {.text = text, .check_extents = expected != NULL};
    struct scan_visitor visitor = {enter, leave, &builder, DEPTH};
    struct scanner *scanner =
        scanner_new(visitor, DEPTH, below(seed, 2) == 0 ? SCAN_VECTOR : SCAN_PLAIN);
    size_t cut = below(seed, text.len + 1);
    struct error err;

    scanner_add(scanner, span_slice(text, 0, cut));
    scanner_add(scanner, span_slice(text, cut, SIZE_MAX));
    bool accepted = scanner_finish(scanner, &err) == ST_OK;
    if (accepted != (expected != NULL) || (accepted && !json_equal(builder.document, expected))) {
        fail_msg("the scanner and jansson disagree on: %s", text.data);
    }
    scanner_free(scanner);
    json_decref(builder.document);
    for (size_t depth = 0; depth <= DEPTH; depth++) {
        json_decref(builder.open[depth]);
    }
}

static void valid_documents_give_the_same_values(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int i = 0; i < DOCUMENTS; i++) {
        SCOPED(buf) text = {0};

        add_value(&seed, 0, &text);
        json_auto_t *expected = json_loadb(text.data, text.len, FLAGS, NULL);
        assert_non_null(expected);
        compare(&seed, buf_span(&text), expected);
    }
}

/* Inserts, replaces or drops a byte, or drops the end. */
static void mutate(uint64_t *seed, struct buf *text)
{
    static const char bytes[] = "{}[]\",:\\ \n\t\f\x01/-+.019eEuaftn";
    static const size_t dropped[] = {0, 0, 0, 1, 1, 1, 1, 100000};
    SCOPED(buf) mutant = {0};
    size_t at = below(seed, text->len);
    size_t drop = PICK(seed, dropped);

    buf_add(&mutant, span_slice(buf_span(text), 0, at));
    if (drop == 0 || below(seed, 2) == 0) {
        buf_add_char(&mutant, bytes[below(seed, sizeof(bytes) - 1)]);
    }
    buf_add(&mutant, span_slice(buf_span(text), at + drop, SIZE_MAX));
    buf_move(text, &mutant);
}

/* What the grammar and Go allow, and jansson does not. */
static bool jansson_is_stricter(const json_error_t *error)
{
    enum json_error_code code = json_error_code(error);

    return code == json_error_invalid_utf8 || code == json_error_numeric_overflow ||
           code == json_error_null_byte_in_key || strstr(error->text, "invalid Unicode") != NULL;
}

static void mutated_documents_get_the_same_verdict(void **state)
{
    uint64_t seed = 2;
    int accepted = 0;
    int refused = 0;

    (void)state;
    for (int i = 0; i < MUTANTS; i++) {
        SCOPED(buf) text = {0};
        json_error_t error;

        add_value(&seed, 0, &text);
        mutate(&seed, &text);
        json_auto_t *expected = json_loadb(text.data, text.len, FLAGS, &error);
        if (expected != NULL || !jansson_is_stricter(&error)) {
            compare(&seed, buf_span(&text), expected);
            accepted += expected != NULL;
            refused += expected == NULL;
        }
    }
    assert_true(accepted > MUTANTS / 5 && refused > MUTANTS / 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(valid_documents_give_the_same_values),
        cmocka_unit_test(mutated_documents_get_the_same_verdict),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
