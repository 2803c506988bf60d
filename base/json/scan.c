#include "base/json/scan.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* The steps are inlined into one loop, so that the cursor stays in registers and each step jumps
 * straight to the next. */
#define STEP static inline __attribute__((always_inline))

enum state {
    AT_VALUE,
    AT_FIRST, /* Of an array or object, which may be empty. */
    AT_KEY,
    AT_COLON,
    AT_COMMA, /* Or at the end of an array, an object or the document. */
    IN_KEY,
    IN_STRING,
    IN_NUMBER,
    IN_WORD,
    IN_ESCAPE,
    FAILED,
};

/* What was last read of a number. */
enum number_part {
    NUMBER_NONE,
    NUMBER_START,
    NUMBER_MINUS,
    NUMBER_POINT,
    NUMBER_E,
    NUMBER_E_SIGN,
    /* It may end after these. */
    NUMBER_ZERO,
    NUMBER_WHOLE,
    NUMBER_FRACTION,
    NUMBER_EXPONENT,
};

struct scanner {
    struct scan_visitor visitor;
    scan_tap *tap;
    enum scan_method method;
    enum state state;
    int64_t offset;    /* Of `chunk`. */
    const char *chunk; /* The bytes being added. */

    size_t depth_max;
    size_t depth;
    char *closers; /* By depth: the bracket that ends what is open. */

    enum number_part number;
    const char *word; /* What must still follow of true, false or null. */
    enum state escaped_from;
    int hex_digits; /* Still to come in an escape; 0 right after its backslash. */

    size_t visited_depth;      /* The visitor is told of values down to here. */
    struct scan_value *values; /* By depth. */
    const char *token;         /* Where in `chunk` the text to be told starts, or NULL. */
    bool carrying;             /* It started in an earlier chunk, and `carried` has that part. */
    size_t carried_len;
    char carried[SCAN_RAW_MAX];

    const char *expected; /* After a fault. NULL if the fault is the depth. */
    int64_t fault_offset;
};

struct cursor {
    const char *at;
    const char *end;
    enum state state;
    bool vector;
};

struct scanner *scanner_new(struct scan_visitor visitor, size_t depth_max, enum scan_method method)
{
    struct scanner *scanner = mem_alloc(sizeof(*scanner));

    scanner->visitor = visitor;
    scanner->visitor.depth = visitor.depth < depth_max ? visitor.depth : depth_max;
    scanner->method = method;
    scanner->depth_max = depth_max;
    scanner->closers = mem_alloc(depth_max + 1);
    scanner->values = mem_alloc((scanner->visitor.depth + 1) * sizeof(struct scan_value));
    for (size_t depth = 1; depth <= scanner->visitor.depth; depth++) {
        scanner->values[depth].parent = &scanner->values[depth - 1];
        scanner->values[depth].depth = depth;
    }
    return scanner;
}

void scanner_free(struct scanner *scanner)
{
    if (scanner != NULL) {
        free(scanner->closers);
        free(scanner->values);
        free(scanner);
    }
}

void scanner_tap(struct scanner *scanner, scan_tap *tap)
{
    scanner->tap = tap;
}

static void tap_string(const struct scanner *scanner, const char *end)
{
    if (scanner->tap != NULL) {
        scanner->tap(scanner->visitor.self, &scanner->values[scanner->depth],
                     (struct span){scanner->token, (size_t)(end - scanner->token)});
    }
}

static int64_t offset_of(const struct scanner *scanner, const char *at)
{
    return scanner->offset + (at - scanner->chunk);
}

static void carry_token(struct scanner *scanner, const char *end)
{
    size_t before = scanner->carrying ? scanner->carried_len : 0;
    struct span part = {scanner->token, (size_t)(end - scanner->token)};

    part = span_slice(part, 0, SCAN_RAW_MAX - before);
    memcpy(scanner->carried + before, part.data, part.len);
    scanner->carried_len = before + part.len;
    scanner->carrying = true;
}

static void take_token(struct scanner *scanner, const char *end, struct scan_text *text)
{
    struct span raw = {scanner->token, (size_t)(end - scanner->token)};

    if (scanner->carrying) {
        carry_token(scanner, end);
        raw = (struct span){scanner->carried, scanner->carried_len};
    }
    scan_text_decode(text, raw);
    scanner->token = NULL;
    scanner->carrying = false;
}

static void visit_start(struct scanner *scanner, enum scan_type type, const char *at)
{
    const struct scan_visitor *visitor = &scanner->visitor;
    struct scan_value *value = &scanner->values[scanner->depth];

    value->type = type;
    value->start = value->end = offset_of(scanner, at);
    if (type != SCAN_ARRAY && type != SCAN_OBJECT) {
        scanner->token = type == SCAN_STRING ? at + 1 : at;
        return;
    }
    scan_text_decode(&value->text, SPAN(""));
    if ((visitor->enter == NULL || visitor->enter(visitor->self, value)) &&
        scanner->depth < visitor->depth) {
        struct scan_value *child = &scanner->values[++scanner->visited_depth];

        child->index = 0;
        child->key_start = 0;
        scan_text_decode(&child->key, SPAN(""));
    }
}

static void visit_end(struct scanner *scanner, const char *end)
{
    struct scan_value *value = &scanner->values[scanner->depth];

    if (scanner->token != NULL && value->type == SCAN_STRING) {
        tap_string(scanner, end - 1);
    }
    if (scanner->token != NULL) {
        take_token(scanner, value->type == SCAN_STRING ? end - 1 : end, &value->text);
    }
    value->end = offset_of(scanner, end);
    scanner->visited_depth = scanner->depth;
    if (scanner->visitor.leave != NULL) {
        scanner->visitor.leave(scanner->visitor.self, value);
    }
    value->index++;
}

STEP bool is_visited(const struct scanner *scanner)
{
    return __builtin_expect(scanner->depth <= scanner->visited_depth, false);
}

STEP void fail(struct scanner *scanner, struct cursor *cursor, const char *expected)
{
    scanner->expected = expected;
    scanner->fault_offset = offset_of(scanner, cursor->at);
    cursor->state = FAILED;
}

STEP bool is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

STEP bool is_text(char byte)
{
    return (unsigned char)byte >= ' ' && byte != '"' && byte != '\\';
}

#ifdef __SSE2__
STEP __m128i lanes_equal(__m128i lanes, char byte)
{
    return _mm_cmpeq_epi8(lanes, _mm_set1_epi8(byte));
}
#endif

/* False if the chunk ends first. */
STEP bool skip_space(struct cursor *cursor)
{
    if (cursor->at<cursor->end && * cursor->at> ' ') {
        return true;
    }
#ifdef __SSE2__
    for (; cursor->vector && cursor->end - cursor->at >= 16; cursor->at += 16) {
        __m128i lanes = _mm_loadu_si128((const __m128i *)cursor->at);
        __m128i usual = _mm_or_si128(lanes_equal(lanes, ' '), lanes_equal(lanes, '\n'));
        __m128i other = _mm_or_si128(lanes_equal(lanes, '\r'), lanes_equal(lanes, '\t'));
        unsigned stops = (unsigned)_mm_movemask_epi8(_mm_or_si128(usual, other)) ^ 0xffffU;

        if (stops != 0) {
            cursor->at += __builtin_ctz(stops);
            return true;
        }
    }
#endif
    while (cursor->at < cursor->end && is_space(*cursor->at)) {
        cursor->at++;
    }
    return cursor->at < cursor->end;
}

/* Stops at a quote, a backslash or a control character. False if the chunk ends first. */
STEP bool skip_text(struct cursor *cursor)
{
#ifdef __SSE2__
    for (; cursor->vector && cursor->end - cursor->at >= 16; cursor->at += 16) {
        __m128i lanes = _mm_loadu_si128((const __m128i *)cursor->at);
        __m128i marks = _mm_or_si128(lanes_equal(lanes, '"'), lanes_equal(lanes, '\\'));
        __m128i controls = lanes_equal(_mm_max_epu8(lanes, _mm_set1_epi8(0x1f)), 0x1f);
        unsigned stops = (unsigned)_mm_movemask_epi8(_mm_or_si128(marks, controls));

        if (stops != 0) {
            cursor->at += __builtin_ctz(stops);
            return true;
        }
    }
#endif
    while (cursor->at < cursor->end && is_text(*cursor->at)) {
        cursor->at++;
    }
    return cursor->at < cursor->end;
}

STEP void start_value(struct scanner *scanner, struct cursor *cursor, enum scan_type type,
                      enum state state)
{
    if (is_visited(scanner)) {
        visit_start(scanner, type, cursor->at);
    }
    cursor->state = state;
}

STEP void end_value(struct scanner *scanner, struct cursor *cursor)
{
    if (is_visited(scanner)) {
        visit_end(scanner, cursor->at);
    }
    cursor->state = AT_COMMA;
}

STEP void open_bracket(struct scanner *scanner, struct cursor *cursor, enum scan_type type)
{
    if (scanner->depth == scanner->depth_max) {
        fail(scanner, cursor, NULL);
        return;
    }
    start_value(scanner, cursor, type, AT_FIRST);
    scanner->closers[++scanner->depth] = type == SCAN_OBJECT ? '}' : ']';
    cursor->at++;
}

STEP void close_bracket(struct scanner *scanner, struct cursor *cursor)
{
    scanner->depth--;
    cursor->at++;
    end_value(scanner, cursor);
}

STEP void read_value(struct scanner *scanner, struct cursor *cursor)
{
    char byte = *cursor->at;

    if (byte == '"') {
        start_value(scanner, cursor, SCAN_STRING, IN_STRING);
        cursor->at++;
    } else if (byte == '{' || byte == '[') {
        open_bracket(scanner, cursor, byte == '{' ? SCAN_OBJECT : SCAN_ARRAY);
    } else if (byte == '-' || (byte >= '0' && byte <= '9')) {
        start_value(scanner, cursor, SCAN_NUMBER, IN_NUMBER);
        scanner->number = NUMBER_START;
    } else if (byte == 'n') {
        start_value(scanner, cursor, SCAN_NULL, IN_WORD);
        scanner->word = "null";
    } else if (byte == 't' || byte == 'f') {
        start_value(scanner, cursor, byte == 't' ? SCAN_TRUE : SCAN_FALSE, IN_WORD);
        scanner->word = byte == 't' ? "true" : "false";
    } else {
        fail(scanner, cursor, "a value");
    }
}

STEP void read_first(struct scanner *scanner, struct cursor *cursor)
{
    char closer = scanner->closers[scanner->depth];

    if (*cursor->at == closer) {
        close_bracket(scanner, cursor);
    } else {
        cursor->state = closer == '}' ? AT_KEY : AT_VALUE;
    }
}

STEP void read_comma(struct scanner *scanner, struct cursor *cursor)
{
    char closer = scanner->closers[scanner->depth];

    if (scanner->depth == 0) {
        fail(scanner, cursor, "nothing more after the document");
    } else if (*cursor->at == ',') {
        cursor->at++;
        cursor->state = closer == '}' ? AT_KEY : AT_VALUE;
    } else if (*cursor->at == closer) {
        close_bracket(scanner, cursor);
    } else {
        fail(scanner, cursor, closer == '}' ? "',' or '}'" : "',' or ']'");
    }
}

STEP void read_key(struct scanner *scanner, struct cursor *cursor)
{
    if (*cursor->at != '"') {
        fail(scanner, cursor, "a key in double quotes");
        return;
    }
    if (is_visited(scanner)) {
        scanner->values[scanner->depth].key_start = offset_of(scanner, cursor->at);
        scanner->token = cursor->at + 1;
    }
    cursor->at++;
    cursor->state = IN_KEY;
}

STEP void read_colon(struct scanner *scanner, struct cursor *cursor)
{
    if (*cursor->at != ':') {
        fail(scanner, cursor, "':'");
        return;
    }
    cursor->at++;
    if (cursor->at < cursor->end && *cursor->at == ' ') {
        cursor->at++;
    }
    cursor->state = AT_VALUE;
}

STEP void read_text_stop(struct scanner *scanner, struct cursor *cursor)
{
    if (*cursor->at == '"' && cursor->state == IN_STRING) {
        cursor->at++;
        end_value(scanner, cursor);
    } else if (*cursor->at == '"') {
        if (is_visited(scanner)) {
            take_token(scanner, cursor->at, &scanner->values[scanner->depth].key);
        }
        cursor->at++;
        cursor->state = AT_COLON;
    } else if (*cursor->at == '\\') {
        cursor->at++;
        scanner->escaped_from = cursor->state;
        cursor->state = IN_ESCAPE;
    } else {
        fail(scanner, cursor, "a closing quote, or an escape in place of a control character");
    }
}

STEP void read_escape(struct scanner *scanner, struct cursor *cursor)
{
    static const bool escapable[256] = {
        ['"'] = true, ['\\'] = true, ['/'] = true, ['b'] = true, ['f'] = true,
        ['n'] = true, ['r'] = true,  ['t'] = true, ['u'] = true};
    unsigned char byte = (unsigned char)*cursor->at;
    bool first = scanner->hex_digits == 0;

    if (first ? !escapable[byte] : !isxdigit(byte)) {
        fail(scanner, cursor, first ? "an escape such as \\n or \\\\" : "a hexadecimal digit");
        return;
    }
    cursor->at++;
    scanner->hex_digits = !first ? scanner->hex_digits - 1 : byte == 'u' ? 4 : 0;
    if (scanner->hex_digits == 0) {
        cursor->state = scanner->escaped_from;
    }
}

STEP void read_word(struct scanner *scanner, struct cursor *cursor)
{
    const char *word = scanner->word;

    for (; *word != '\0' && cursor->at < cursor->end && *cursor->at == *word; word++) {
        cursor->at++;
    }
    scanner->word = word;
    if (*word == '\0') {
        end_value(scanner, cursor);
    } else if (cursor->at < cursor->end) {
        fail(scanner, cursor, "true, false or null");
    }
}

/* NUMBER_NONE if the byte is no part of the number. */
STEP enum number_part number_next(enum number_part part, char byte)
{
    if (byte >= '0' && byte <= '9') {
        switch (part) {
        case NUMBER_START:
        case NUMBER_MINUS:
            return byte == '0' ? NUMBER_ZERO : NUMBER_WHOLE;
        case NUMBER_ZERO:
            return NUMBER_NONE;
        case NUMBER_POINT:
            return NUMBER_FRACTION;
        case NUMBER_E:
        case NUMBER_E_SIGN:
            return NUMBER_EXPONENT;
        default:
            return part;
        }
    }
    bool whole = part == NUMBER_ZERO || part == NUMBER_WHOLE;
    if (byte == '.' && whole) {
        return NUMBER_POINT;
    }
    if ((byte == 'e' || byte == 'E') && (whole || part == NUMBER_FRACTION)) {
        return NUMBER_E;
    }
    if ((byte == '-' || byte == '+') && part == NUMBER_E) {
        return NUMBER_E_SIGN;
    }
    return byte == '-' && part == NUMBER_START ? NUMBER_MINUS : NUMBER_NONE;
}

STEP void read_number(struct scanner *scanner, struct cursor *cursor)
{
    for (; cursor->at < cursor->end; cursor->at++) {
        enum number_part next = number_next(scanner->number, *cursor->at);

        if (next == NUMBER_NONE) {
            if (scanner->number >= NUMBER_ZERO) {
                end_value(scanner, cursor);
            } else {
                fail(scanner, cursor, "a digit");
            }
            return;
        }
        scanner->number = next;
    }
}

/* The steps stand in the order in which they mostly follow each other. */
STEP enum state run_steps(struct scanner *scanner, struct cursor cursor)
{
    while (cursor.at < cursor.end && cursor.state != FAILED) {
        if (cursor.state == AT_KEY && skip_space(&cursor)) {
            read_key(scanner, &cursor);
        }
        if (cursor.state == IN_KEY && skip_text(&cursor)) {
            read_text_stop(scanner, &cursor);
        }
        if (cursor.state == AT_COLON && skip_space(&cursor)) {
            read_colon(scanner, &cursor);
        }
        if (cursor.state == AT_VALUE && skip_space(&cursor)) {
            read_value(scanner, &cursor);
        }
        if (cursor.state == IN_STRING && skip_text(&cursor)) {
            read_text_stop(scanner, &cursor);
        } else if (cursor.state == AT_FIRST && skip_space(&cursor)) {
            read_first(scanner, &cursor);
        } else if (cursor.state == IN_WORD) {
            read_word(scanner, &cursor);
        } else if (cursor.state == IN_NUMBER) {
            read_number(scanner, &cursor);
        }
        if (cursor.state == AT_COMMA && skip_space(&cursor)) {
            read_comma(scanner, &cursor);
        } else if (cursor.state == IN_ESCAPE && cursor.at < cursor.end) {
            read_escape(scanner, &cursor);
        }
    }
    return cursor.state;
}

void scanner_add(struct scanner *scanner, struct span bytes)
{
    if (bytes.len == 0) {
        return;
    }
    const char *end = bytes.data + bytes.len;
    scanner->chunk = bytes.data;
    scanner->token = scanner->carrying ? bytes.data : NULL;
    /* Two calls, so that each is compiled for its own method. */
    scanner->state =
        scanner->method == SCAN_VECTOR
            ? run_steps(scanner, (struct cursor){bytes.data, end, scanner->state, true})
            : run_steps(scanner, (struct cursor){bytes.data, end, scanner->state, false});
    if (scanner->token != NULL) {
        if ((scanner->state == IN_ESCAPE ? scanner->escaped_from : scanner->state) == IN_STRING) {
            tap_string(scanner, end);
        }
        carry_token(scanner, end);
    }
    scanner->offset += (int64_t)bytes.len;
}

enum status scanner_finish(struct scanner *scanner, struct error *err)
{
    /* Only what follows a number shows that it has ended. */
    if (scanner->state == IN_NUMBER && scanner->number >= NUMBER_ZERO && scanner->depth == 0) {
        scanner_add(scanner, SPAN(" "));
    }
    if (scanner->state == FAILED && scanner->expected == NULL) {
        return error_refuse(err, CAUSE_TOO_LARGE,
                            "the JSON is nested more than %zu deep at byte %" PRId64
                            "; flatten that value, or raise max_json_depth",
                            scanner->depth_max, scanner->fault_offset + 1);
    }
    if (scanner->state == FAILED) {
        return error_refuse(err, CAUSE_MALFORMED,
                            "the body is not JSON: expected %s at byte %" PRId64
                            "; send the state exactly as the client wrote it",
                            scanner->expected, scanner->fault_offset + 1);
    }
    if (scanner->state == AT_VALUE && scanner->depth == 0) {
        return error_refuse(err, CAUSE_MALFORMED,
                            "the body is empty; check the file or command that it came from");
    }
    if (scanner->state != AT_COMMA || scanner->depth > 0) {
        return error_refuse(err, CAUSE_MALFORMED,
                            "the JSON is cut short after byte %" PRId64 "; send the whole state",
                            scanner->offset);
    }
    return ST_OK;
}
