#include "migrate/naming.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/text_file.h"

enum {
    MAP_MAX_BYTES = 16 * 1024 * 1024
};

void naming_release(struct naming *naming)
{
    for (size_t i = 0; i < naming->count; i++) {
        free(naming->rules[i].from);
        free(naming->rules[i].to);
    }
    free(naming->rules);
    *naming = (struct naming){0};
}

static enum status add_rule(struct naming *naming, struct span from, struct span to, int line,
                            struct error *err)
{
    if (from.len == 0) {
        return error_set(err, ST_INVALID, "a mapping must be FROM=TO, such as old/app=prod/app");
    }
    if (to.len == 0 && from.data[from.len - 1] != '/') {
        return error_set(err, ST_INVALID,
                         "the mapping has no TO; to leave a state out, write FROM=-");
    }
    for (size_t i = 0; i < naming->count; i++) {
        const struct naming_rule *rule = &naming->rules[i];

        if (span_equals(span_of(rule->from), from)) {
            return span_equals(span_of(rule->to), to)
                       ? ST_OK
                       : error_set(err, ST_INVALID, "%s is mapped to two names; keep one",
                                   rule->from);
        }
    }
    naming->rules = mem_resize(naming->rules, naming->count + 1, sizeof(*naming->rules));
    naming->rules[naming->count++] =
        (struct naming_rule){span_dup(from), span_dup(to), line, false};
    return ST_OK;
}

enum status naming_add_rule(struct naming *naming, const char *text, struct error *err)
{
    const char *equals = strrchr(text, '=');
    size_t split = equals == NULL ? 0 : (size_t)(equals - text);

    return add_rule(naming, span_trim((struct span){text, split}),
                    span_trim(span_slice(span_of(text), split + 1, SIZE_MAX)), 0, err);
}

/* The place of the last '=' that is in neither quotes nor a comment; 0 if there is none. FROM may
 * hold a '=' without quotes, as the key env=prod/app does. */
static size_t find_separator(const char *line)
{
    size_t found = 0;
    size_t start =
        strchr("\"'", line[0]) != NULL ? strcspn(line + 1, (char[]){line[0], '\0'}) + 1 : 0;

    for (size_t at = start; line[at] != '\0'; at++) {
        char next = line[at + 1 + strspn(line + at + 1, " \t")];

        found = line[at] == '=' ? at : found;
        if ((line[at] == '=' && (next == '"' || next == '\'')) ||
            (isblank((unsigned char)line[at]) && (next == '#' || next == ';'))) {
            break;
        }
    }
    return found;
}

static enum status add_line(struct naming *naming, struct span text, int number, struct error *err)
{
    SCOPED_FREE char *line = span_dup(text);
    size_t split = find_separator(line);
    struct typed_value from;
    struct typed_value to;

    if (typed_value_parse(span_slice(text, 0, split), &from, err) != ST_OK ||
        typed_value_parse(span_slice(text, split + 1, SIZE_MAX), &to, err) != ST_OK) {
        return ST_INVALID;
    }
    SCOPED_FREE char *name = span_dup(to.text);
    if (split > 0 && !text_is_plain(to.text)) {
        return error_set(err, ST_INVALID,
                         "TO must be UTF-8, without a tab or another control character");
    }
    /* A name may hold these, but more often they start a remark or are left over from a list. */
    if (split > 0 && !to.is_quoted && strpbrk(name, " #;,\"'`\\<>|") != NULL) {
        return error_set(
            err, ST_INVALID,
            "TO holds a space or one of # ; , \" ' ` \\ < > |. Put it in quotes if that "
            "is part of the name; a comment starts with a space and #");
    }
    return add_rule(naming, from.text, to.text, number, err);
}

enum status naming_add_file(struct naming *naming, const char *path, struct error *err)
{
    SCOPED(buf) text = {0};

    if (text_file_read(path, MAP_MAX_BYTES, &text, err) != ST_OK) {
        return ST_INVALID;
    }
    /* A script that failed leaves an empty file, and every state would get the wrong name. */
    if (span_trim(buf_span(&text)).len == 0) {
        return error_set(err, ST_INVALID, "%s is empty; if that is meant, put a comment in it",
                         path);
    }
    naming->path = path;
    struct lines lines = {.rest = buf_span(&text)};
    for (struct span line; lines_next(&lines, &line);) {
        if (add_line(naming, line, lines.number, err) != ST_OK) {
            return error_wrap(err, ST_INVALID, "%s, line %d", path, lines.number);
        }
    }
    return ST_OK;
}

static bool ends_in_slash(const char *text)
{
    return text[0] != '\0' && text[strlen(text) - 1] == '/';
}

/* Adds `folder` so that a name can follow it. */
static void add_folder(struct buf *out, const char *folder)
{
    if (folder != NULL && folder[0] != '\0') {
        buf_printf(out, "%s%s", folder, ends_in_slash(folder) ? "" : "/");
    }
}

char *naming_apply(struct naming *naming, const struct source_state *state, bool *got_organization)
{
    const struct naming_rule *exact = NULL;
    const struct naming_rule *longest = NULL;
    SCOPED(buf) full = {0};
    struct buf name = {0};

    add_folder(&full, state->organization);
    buf_add(&full, span_of(state->name));
    for (size_t i = 0; i < naming->count; i++) {
        struct naming_rule *rule = &naming->rules[i];

        if (text_equals(rule->from, state->origin) || text_equals(rule->from, state->name) ||
            text_equals(rule->from, buf_text(&full))) {
            rule->used = true;
            exact = exact == NULL || text_equals(rule->from, state->origin) ? rule : exact;
        } else if (ends_in_slash(rule->from) && span_starts_with(buf_span(&full), rule->from)) {
            rule->used = true;
            longest =
                longest == NULL || strlen(rule->from) > strlen(longest->from) ? rule : longest;
        }
    }
    const struct naming_rule *rule = exact != NULL ? exact : longest;
    *got_organization = state->organization != NULL && rule == NULL && naming->prefix == NULL;
    if (rule != NULL && text_equals(rule->to, "-")) {
        return NULL;
    }
    add_folder(&name, naming->prefix);
    if (exact != NULL) {
        buf_add_text(&name, exact->to);
    } else if (longest != NULL) {
        add_folder(&name, longest->to);
        buf_add(&name, span_slice(buf_span(&full), strlen(longest->from), SIZE_MAX));
    } else {
        buf_add(&name, *got_organization ? buf_span(&full) : span_of(state->name));
    }
    return buf_detach(&name);
}

bool naming_renames(const struct naming *naming)
{
    bool renames = span_of(naming->prefix).len > 0;

    for (size_t i = 0; i < naming->count; i++) {
        renames |= !text_equals(naming->rules[i].to, "-");
    }
    return renames;
}

enum status naming_check_used(const struct naming *naming, struct error *err)
{
    for (size_t i = 0; i < naming->count; i++) {
        const struct naming_rule *rule = &naming->rules[i];

        if (!rule->used) {
            error_format(err, CAUSE_NONE,
                         "the mapping of %s matches no state, so nothing was changed; "
                         "--dry-run without it shows the names and sources",
                         rule->from);
            return rule->line == 0
                       ? ST_INVALID
                       : error_wrap(err, ST_INVALID, "%s, line %d", naming->path, rule->line);
        }
    }
    return ST_OK;
}
