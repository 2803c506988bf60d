#include "cli/checkpoint.h"

#include <inttypes.h>
#include <string.h>

#include "backend/ledger/integrity.h"
#include "base/text.h"
#include "base/text_file.h"

#define TITLE "tfledger-checkpoint"
#define FORMAT "1"
#define NO_RECORD "damaged"
#define BLANKS " \t"

enum {
    WORDS_MAX = 3
};

struct parser {
    struct checkpoint found;
    enum {
        WANT_TITLE,
        WANT_STORE,
        WANT_HEADS,
        WANT_NOTHING
    } stage;
};

static void parser_release(struct parser *parser)
{
    checkpoint_release(&parser->found);
}

void checkpoint_release(struct checkpoint *checkpoint)
{
    json_decref(checkpoint->heads);
    *checkpoint = (struct checkpoint){0};
}

void checkpoint_add_start(struct buf *out, const char *store)
{
    buf_add_text(out, TITLE " " FORMAT "\nstore ");
    text_add_url_encoded(out, span_of(store), "");
    buf_add_char(out, '\n');
}

void checkpoint_add_head(struct buf *out, const char *journal, const json_t *head)
{
    /* A flat name has '%' only in its own escapes, so these stay as they are. */
    text_add_url_encoded(out, span_of(journal), "/%");
    buf_printf(out, " %" PRId64 " ", doc_number(head, "number", 0));
    text_add_url_encoded(out, span_of(doc_text(head, "record", NO_RECORD)), "");
    buf_add_char(out, '\n');
}

void checkpoint_add_end(struct buf *out, size_t heads)
{
    buf_printf(out, "end %zu\n", heads);
}

static bool add_journal(struct buf *journal, const char *word)
{
    struct name state;

    for (const char *rest = word;; rest++) {
        struct span segment = {rest, strcspn(rest, "/")};
        SCOPED(buf) decoded = {0};

        if (!text_add_url_decoded(&decoded, segment)) {
            return false;
        }
        name_add_flat(journal, buf_span(&decoded));
        rest += segment.len;
        if (*rest == '\0') {
            return journal_name_parse(buf_text(journal), &state);
        }
        buf_add_char(journal, '/');
    }
}

/* This and the next give what is wrong, or NULL. */
static const char *take_head(json_t *heads, char *const *words)
{
    SCOPED(buf) journal = {0};
    int64_t number = 0;
    struct sha256 hash;
    bool has_record = !text_equals(words[2], NO_RECORD);

    if (!add_journal(&journal, words[0])) {
        return "its first word is not a journal, such as states/app/versions";
    }
    if (!text_to_number(span_of(words[1]), ENTRY_NUMBER_MAX, &number) || number == 0) {
        return "its second word is not an entry's number";
    }
    if (has_record && !sha256_from_hex(words[2], &hash)) {
        return "its third word is not a hash of 64 hex digits";
    }
    if (json_object_get(heads, journal.data) != NULL) {
        return "an earlier line has the same journal";
    }
    json_t *head = json_object();
    doc_set_number(head, "number", number);
    doc_set_text(head, "record", has_record ? sha256_to_hex(hash).text : NULL);
    json_object_set_new(heads, journal.data, head);
    return NULL;
}

static const char *take_words(struct parser *parser, char *const *words, size_t count)
{
    SCOPED(buf) id = {0};
    int64_t total = 0;

    switch (parser->stage) {
    case WANT_TITLE:
        parser->stage = WANT_STORE;
        if (count != 2 || !text_equals(words[0], TITLE)) {
            return "a checkpoint starts with `" TITLE " " FORMAT "`";
        }
        return text_equals(words[1], FORMAT) ? NULL : "this release reads only format " FORMAT;
    case WANT_STORE:
        parser->stage = WANT_HEADS;
        if (count != 2 || !text_equals(words[0], "store") ||
            !text_add_url_decoded(&id, span_of(words[1])) || id.len >= RANDOM_ID_SIZE) {
            return "it should be `store ID`";
        }
        text_copy(parser->found.store, sizeof(parser->found.store), id.data);
        return NULL;
    case WANT_HEADS:
        if (count == 2 && text_equals(words[0], "end")) {
            parser->stage = WANT_NOTHING;
            return text_to_number(span_of(words[1]), INT64_MAX, &total) &&
                           (size_t)total == json_object_size(parser->found.heads)
                       ? NULL
                       : "its count is not that of the journals above, so lines were lost or added";
        }
        return count == 3 ? take_head(parser->found.heads, words)
                          : "it should be `JOURNAL NUMBER HASH`, on one line";
    default:
        return "there is more after `end`; keep one checkpoint in a file";
    }
}

static const char *take_line(struct parser *parser, char *line)
{
    char *words[WORDS_MAX + 1] = {0};
    char *rest = NULL;
    size_t count = 0;

    for (char *word = strtok_r(line, BLANKS, &rest);
         word != NULL && word[0] != '#' && count <= WORDS_MAX;
         word = strtok_r(NULL, BLANKS, &rest)) {
        words[count++] = word;
    }
    return count == 0 ? NULL : take_words(parser, words, count);
}

enum status checkpoint_parse(struct span text, struct checkpoint *checkpoint, struct error *err)
{
    SCOPED(parser) parser = {.found.heads = json_object()};
    struct lines lines = {.rest = text};

    for (struct span line; lines_next(&lines, &line);) {
        SCOPED_FREE char *words = span_dup(line);
        const char *fault = take_line(&parser, words);

        if (fault != NULL) {
            return error_set(err, ST_INVALID, "line %d: %s", lines.number, fault);
        }
    }
    if (parser.stage == WANT_TITLE) {
        return error_set(err, ST_INVALID, "it is empty");
    }
    if (parser.stage != WANT_NOTHING) {
        return error_set(err, ST_INVALID, "it is cut short after line %d, with no `end`",
                         lines.number);
    }
    checkpoint_release(checkpoint);
    *checkpoint = parser.found;
    parser.found = (struct checkpoint){0};
    return ST_OK;
}
