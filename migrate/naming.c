#include "migrate/naming.h"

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

enum status naming_add_rule(struct naming *naming, struct span text, struct error *err)
{
    const char *equals = text.len == 0 ? NULL : memrchr(text.data, '=', text.len);
    size_t split = equals == NULL ? 0 : (size_t)(equals - text.data);
    struct span from = span_trim(span_slice(text, 0, split));
    struct span to = span_trim(span_slice(text, split + 1, SIZE_MAX));

    if (from.len == 0) {
        return error_set(err, ST_INVALID, "a mapping must be FROM=TO, such as old/app=prod/app");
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
    naming->rules[naming->count++] = (struct naming_rule){span_dup(from), span_dup(to), false};
    return ST_OK;
}

enum status naming_add_file(struct naming *naming, const char *path, struct error *err)
{
    SCOPED(buf) text = {0};

    if (text_file_read(path, MAP_MAX_BYTES, &text, err) != ST_OK) {
        return ST_INVALID;
    }
    struct lines lines = {.rest = buf_span(&text)};
    for (struct span line; lines_next(&lines, &line);) {
        if (naming_add_rule(naming, line, err) != ST_OK) {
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
        if (!naming->rules[i].used) {
            return error_set(err, ST_INVALID,
                             "the mapping of %s matches no state, so nothing was changed; "
                             "--dry-run without it shows the names and sources",
                             naming->rules[i].from);
        }
    }
    return ST_OK;
}
