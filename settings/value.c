#include "settings/value.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"

static bool is_one_of(const char *text, const char *words,
                      int (*compare)(const char *, const char *, size_t))
{
    while (*words != '\0') {
        size_t len = strcspn(words, "|");

        if (len == strlen(text) && compare(text, words, len) == 0) {
            return true;
        }
        words += len + (words[len] == '|');
    }
    return false;
}

static enum status check_range(const struct setting *setting, int64_t number, struct error *err)
{
    if (number < setting->min) {
        return error_set(err, ST_INVALID, "must be above %" PRId64, setting->min - 1);
    }
    if (setting->max != 0 && number > setting->max) {
        return error_set(err, ST_INVALID, "must be at most %" PRId64, setting->max);
    }
    return ST_OK;
}

static enum status parse_value(const struct setting *setting, const char *text,
                               struct setting_value *value, struct error *err)
{
    const char *wanted = NULL;
    bool valid = false;

    switch (setting->kind) {
    case SETTING_SWITCH:
        value->on = is_one_of(text, "on|true|yes|1", strncasecmp);
        valid = value->on || is_one_of(text, "off|false|no|0", strncasecmp);
        wanted = "on or off";
        break;
    case SETTING_TEXT:
    case SETTING_SECRET:
        valid = text_is_plain(span_of(text));
        wanted = "UTF-8 without control characters, such as a line break at its end";
        break;
    case SETTING_CHOICE:
        valid = is_one_of(text, setting->shape, strncmp);
        wanted = setting->shape;
        break;
    case SETTING_COUNT:
        valid = text_to_number(span_of(text), INT64_MAX, &value->number);
        wanted = "a whole number, in digits only";
        break;
    case SETTING_SIZE:
        valid = units_parse_size(text, &value->number);
        wanted = "a size in whole numbers, such as 64KiB or 512MiB";
        break;
    case SETTING_DURATION:
        valid = units_parse_duration(text, &value->number);
        wanted = "a duration in whole numbers with units, such as 30s, 10m or 1h30m";
        break;
    }
    return valid ? check_range(setting, value->number, err)
                 : error_set(err, ST_INVALID, "must be %s", wanted);
}

enum status setting_take_text(const struct setting *setting, enum setting_source source,
                              const char *text, struct setting_value *value, struct error *err)
{
    struct setting_value parsed = {.source = source, .line = value->line};

    if (text[0] == '\0') {
        return error_set(err, ST_INVALID, "is empty; give it a value, or leave it out");
    }
    if (parse_value(setting, text, &parsed, err) != ST_OK) {
        return ST_INVALID;
    }
    if (source >= value->source) {
        parsed.text = mem_strdup(text);
        free(value->text);
        *value = parsed;
    }
    return ST_OK;
}

/* Whether what looks like a comment could as well be a part of the value. */
static bool comment_is_doubtful(const struct setting *setting, struct span comment)
{
    if (comment.len == 0 || setting->kind == SETTING_SECRET) {
        return comment.len > 0;
    }
    const char *after_marks = comment.data + strspn(comment.data, "#;");
    return setting->kind == SETTING_TEXT && !isblank((unsigned char)*after_marks);
}

enum status setting_take_entry(const struct setting *setting, const struct ini_entry *entry,
                               struct setting_value *value, struct error *err)
{
    struct typed_value typed;

    if (typed_value_parse(span_of(entry->value), &typed, err) != ST_OK) {
        return ST_INVALID;
    }
    if (value->line != 0) {
        return error_set(err, ST_INVALID, "%s is already set on line %d; keep one of the two",
                         setting->name, value->line);
    }
    if (comment_is_doubtful(setting, typed.comment)) {
        return error_set(err, ST_INVALID,
                         "%s has a # or ; that may or may not start a comment; put the value in "
                         "quotes",
                         setting->name);
    }
    SCOPED_FREE char *text = span_dup(typed.text);
    value->line = entry->line;
    if (setting_take_text(setting, SOURCE_FILE, text, value, err) != ST_OK) {
        return error_set(err, ST_INVALID, "%s %s", setting->name, err->message);
    }
    return ST_OK;
}
