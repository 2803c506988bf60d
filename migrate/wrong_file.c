#include "migrate/wrong_file.h"

#include <string.h>

#include "base/json/scan.h"
#include "base/text_file.h"

enum {
    BACKEND_FILE_FORMAT = 3
};

#define PULL "; take what `state pull` prints instead"

static const struct {
    const char *start;
    const char *explanation;
} starts[] = {
    {"PK\x03\x04", "it is a zip archive, as a saved plan file is, not a state" PULL},
    {"tfplan", "it is a saved plan file, not a state" PULL},
    {"version https://git-lfs", "it is a Git LFS pointer; fetch the file with `git lfs pull`"},
};

/* By a key at the top. The first row that matches decides. */
static const struct {
    const char *key;
    const char *explanation;
} keys[] = {
    {"backend",
     "it holds backend settings, as .terraform/terraform.tfstate does, not a state" PULL},
    {"planned_values", "it is a plan as `show -json` prints it, not a state" PULL},
    {"format_version", "it is `show -json` output, which has no serial or lineage" PULL},
};

struct top_level {
    size_t key;        /* The first row of `keys` that was seen. */
    bool object_ended; /* The text starts with a whole JSON object. */
};

static void note_value(void *self, const struct scan_value *value)
{
    struct top_level *found = self;

    found->object_ended |= value->depth == 0 && value->type == SCAN_OBJECT;
    for (size_t i = 0; i < found->key; i++) {
        if (value->type != SCAN_NULL && scan_text_names(&value->key, keys[i].key)) {
            found->key = i;
        }
    }
}

static const char *explain_bad_json(struct span text, bool object_ended)
{
    struct lines lines = {.rest = text};
    bool has_object_line = false;

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (span_starts_with(text, starts[i].start)) {
            return starts[i].explanation;
        }
    }
    if (span_trim(text).len == 0) {
        return "it is empty, as after a `state pull` that failed or a move to another backend; "
               "look for a backup, or pull the state again";
    }
    if (memchr(text.data, '\0', text.len) != NULL) {
        return "it has NUL bytes, so it is damaged, or is UTF-32, or UTF-16 without a byte order "
               "mark; save it as UTF-8, or pull the state again";
    }
    for (struct span line; lines_next(&lines, &line);) {
        if (span_starts_with(line, "<<<<<<<") || span_starts_with(line, ">>>>>>>")) {
            return "it has the markers of a merge conflict; check out one side whole, since states "
                   "cannot be merged by hand";
        }
        has_object_line |= line.data[0] == '{' || line.data[line.len - 1] == '{';
    }
    if (has_object_line && !span_starts_with(span_trim(text), "{")) {
        return "it has log lines around the JSON, as a CI wrapper adds; remove them, or pull the "
               "state without the wrapper (terraform_wrapper: false)";
    }
    return object_ended ? "it has text after the JSON, such as a CI wrapper's log lines or a "
                          "second state; remove that"
                        : NULL;
}

const char *wrong_file_explain(struct span text, const struct tfstate_summary *summary)
{
    struct top_level found = {.key = COUNT_OF(keys)};

    /* Backend settings can have all that a state has, except resources. */
    if (summary != NULL && (summary->format != BACKEND_FILE_FORMAT || summary->resources > 0)) {
        return NULL;
    }
    struct scanner *scanner = scanner_new((struct scan_visitor){NULL, note_value, &found, 1},
                                          TFSTATE_DEPTH_DEFAULT, SCAN_VECTOR);
    scanner_add(scanner, text);
    bool is_json = scanner_finish(scanner, &(struct error){0}) == ST_OK;

    scanner_free(scanner);
    if (!is_json) {
        return explain_bad_json(text, found.object_ended);
    }
    return found.key < COUNT_OF(keys) ? keys[found.key].explanation : NULL;
}
