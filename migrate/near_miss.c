#include "migrate/near_miss.h"

#include <string.h>

#include "base/json/scan.h"

enum {
    START_BYTES = 32,
    BACKEND_FILE_FORMAT = 3
};

#define PULL "; take what `state pull` prints instead"

static const struct {
    const char *start;
    const char *verdict;
} starts[] = {
    {"PK\x03\x04", "it is a zip archive, as a saved plan file is, not a state" PULL},
    {"tfplan", "it is a saved plan file, not a state" PULL},
    {"version https://git-lfs", "it is a Git LFS pointer; fetch the file with `git lfs pull`"},
};

/* By a key at the top. The first row that matches decides. */
static const struct {
    const char *key;
    const char *verdict;
} keys[] = {
    {"backend",
     "it holds backend settings, as .terraform/terraform.tfstate does, not a state" PULL},
    {"planned_values", "it is a plan as `show -json` prints it, not a state" PULL},
    {"format_version", "it is `show -json` output, which has no serial or lineage" PULL},
};

struct clues {
    struct scanner *scanner;
    size_t key;        /* The first row of `keys` that was seen. */
    bool object_ended; /* The text starts with a whole JSON object. */
    struct buf start;
    struct buf line; /* Its start. */
    char first;      /* These two are not white space. */
    char latest;
    bool has_object_line; /* One starts or ends with a brace that opens. */
    bool has_conflict;
};

static void note_value(void *self, const struct scan_value *value)
{
    struct clues *clues = self;

    clues->object_ended |= value->depth == 0 && value->type == SCAN_OBJECT;
    for (size_t i = 0; i < clues->key; i++) {
        if (value->type != SCAN_NULL && scan_text_names(&value->key, keys[i].key)) {
            clues->key = i;
        }
    }
}

static void end_line(struct clues *clues)
{
    struct span line = buf_span(&clues->line);

    clues->has_conflict |= span_starts_with(line, "<<<<<<<") || span_starts_with(line, ">>>>>>>");
    clues->has_object_line |= span_starts_with(line, "{") || clues->latest == '{';
    buf_truncate(&clues->line, 0);
}

static void note_piece(void *self, struct span piece)
{
    struct clues *clues = self;

    scanner_add(clues->scanner, piece);
    buf_add(&clues->start, span_slice(piece, 0, START_BYTES - clues->start.len));
    for (size_t i = 0; i < piece.len; i++) {
        char c = piece.data[i];

        if (c == '\n') {
            end_line(clues);
        } else if (clues->line.len < START_BYTES) {
            buf_add_char(&clues->line, c);
        }
        if (c != '\0' && strchr(" \t\r\n", c) == NULL) {
            clues->latest = c;
            if (clues->first == '\0') {
                clues->first = c;
            }
        }
    }
}

static const char *judge_syntax(const struct clues *clues)
{
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (span_starts_with(buf_span(&clues->start), starts[i].start)) {
            return starts[i].verdict;
        }
    }
    if (clues->first == '\0') {
        return "it is empty, as after a `state pull` that failed or a move to another backend; "
               "look for a backup, or pull the state again";
    }
    if (clues->has_conflict) {
        return "it has the markers of a merge conflict; check out one side whole, since states "
               "cannot be merged by hand";
    }
    if (clues->first != '{' && clues->has_object_line) {
        return "it has log lines around the JSON, as a CI wrapper adds; remove them, or pull the "
               "state without the wrapper (terraform_wrapper: false)";
    }
    if (clues->object_ended) {
        return "it has text after the JSON, such as a CI wrapper's log lines or a second state; "
               "remove that";
    }
    return NULL;
}

const char *near_miss(struct body *text, const struct tfstate_summary *summary)
{
    struct clues clues = {.key = COUNT_OF(keys)};
    struct error ignored;

    /* Backend settings can have all that a state has, except resources. */
    if (summary != NULL && (summary->format != BACKEND_FILE_FORMAT || summary->resources > 0)) {
        return NULL;
    }
    clues.scanner = scanner_new((struct scan_visitor){NULL, note_value, &clues, 1},
                                TFSTATE_DEPTH_DEFAULT, SCAN_VECTOR);
    body_visit(text, note_piece, &clues);
    end_line(&clues);

    const char *verdict = clues.key < COUNT_OF(keys) ? keys[clues.key].verdict : NULL;
    if (scanner_finish(clues.scanner, &ignored) != ST_OK) {
        verdict = judge_syntax(&clues);
    }
    scanner_free(clues.scanner);
    buf_release(&clues.start);
    buf_release(&clues.line);
    return verdict;
}
