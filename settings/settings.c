#include "settings/settings.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/text.h"
#include "base/units.h"
#include "settings/section.h"

#define VARIABLE_PREFIX "TFLEDGER_"

enum {
    SHOWN_KEY_MAX = 31 /* Shorter than a token of 128 bits in hex. */
};

struct setting_word setting_flag(const struct setting *setting)
{
    struct setting_word word;

    text_copy(word.text, sizeof(word.text), setting->name);
    for (char *c = strchr(word.text, '_'); c != NULL; c = strchr(c, '_')) {
        *c = '-';
    }
    return word;
}

struct setting_word setting_variable(const struct setting *setting)
{
    struct setting_word word;

    snprintf(word.text, sizeof(word.text), VARIABLE_PREFIX "%s", setting->name);
    for (char *c = word.text; *c != '\0'; c++) {
        *c = (char)toupper((unsigned char)*c);
    }
    return word;
}

const char *setting_shape(const struct setting *setting)
{
    switch (setting->kind) {
    case SETTING_COUNT:
        return "N";
    case SETTING_SIZE:
        return "SIZE";
    case SETTING_DURATION:
        return "DURATION";
    default:
        return setting->shape;
    }
}

static struct setting_value *value_of(struct settings *settings, const struct setting *setting)
{
    return (struct setting_value *)((char *)settings + setting->offset);
}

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

static enum status set_value(const struct setting *setting, enum setting_source source,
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

enum status settings_set(struct settings *settings, const struct setting *setting,
                         enum setting_source source, const char *text, struct error *err)
{
    return set_value(setting, source, text, value_of(settings, setting), err);
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){0};
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        struct error err;

        if (setting->fallback != NULL) {
            enum status status =
                settings_set(settings, setting, SOURCE_DEFAULT, setting->fallback, &err);

            assert(status == ST_OK);
        }
    }
}

void settings_release(struct settings *settings)
{
    for (size_t i = 0; i < settings_count; i++) {
        free(value_of(settings, &settings_table[i])->text);
    }
    sections_free(settings->sections);
    *settings = (struct settings){0};
}

const struct setting *setting_find(const char *name)
{
    for (size_t i = 0; name != NULL && i < settings_count; i++) {
        if (strcmp(settings_table[i].name, name) == 0) {
            return &settings_table[i];
        }
    }
    return NULL;
}

/* Also for a name that is spelled as a flag or a variable. */
static const struct setting *setting_nearest(const char *typed)
{
    struct suggestion suggestion = {.typed = typed + strspn(typed, "-")};

    if (strncasecmp(typed, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) == 0) {
        suggestion.typed = typed + strlen(VARIABLE_PREFIX);
    }
    for (size_t i = 0; i < settings_count; i++) {
        suggestion_offer(&suggestion, settings_table[i].name);
    }
    return setting_find(suggestion.best);
}

const struct setting *settings_mistyped_variable(const char *name)
{
    const struct setting *nearest =
        span_starts_with(span_of(name), VARIABLE_PREFIX) ? setting_nearest(name) : NULL;

    return nearest != NULL && strcmp(setting_variable(nearest).text, name) != 0 ? nearest : NULL;
}

static enum status refuse_unknown(const struct ini_entry *entry, struct error *err)
{
    const struct setting *nearest = setting_nearest(entry->key);

    if (nearest != NULL) {
        return error_set(err, ST_INVALID, "unknown setting \"%s\"; did you mean %s?", entry->key,
                         nearest->name);
    }
    /* A secret on a line of its own reads as a key, if it has base64's padding. */
    if (strlen(entry->key) > SHOWN_KEY_MAX || entry->value[0] == '\0' || entry->value[0] == '=') {
        return error_set(err, ST_INVALID, "unknown setting; `tfledger serve --help` lists them");
    }
    return error_set(err, ST_INVALID, "unknown setting \"%s\"; `tfledger serve --help` lists them",
                     entry->key);
}

/* Whether what looks like a comment could as well be a part of the value. */
static bool comment_is_doubtful(const struct setting *setting, const char *comment)
{
    if (comment == NULL || setting->kind == SETTING_SECRET) {
        return comment != NULL;
    }
    const char *after_marks = comment + strspn(comment, "#;");
    return setting->kind == SETTING_TEXT && !isblank((unsigned char)*after_marks);
}

enum status setting_take_entry(const struct setting *setting, const struct ini_entry *entry,
                               struct setting_value *value, struct error *err)
{
    if (value->line != 0) {
        return error_set(err, ST_INVALID, "%s is already set on line %d; keep one of the two",
                         setting->name, value->line);
    }
    if (comment_is_doubtful(setting, entry->comment)) {
        return error_set(err, ST_INVALID,
                         "%s has a # or ; that may or may not start a comment; put the value in "
                         "quotes",
                         setting->name);
    }
    value->line = entry->line;
    if (set_value(setting, SOURCE_FILE, entry->value, value, err) != ST_OK) {
        return error_set(err, ST_INVALID, "%s %s", setting->name, err->message);
    }
    return ST_OK;
}

static enum status take_entry(void *self, const struct ini_entry *entry, struct error *err)
{
    struct settings *settings = self;

    if (entry->key == NULL || settings->sections != NULL) {
        return sections_take(&settings->sections, settings->config.text, entry, err);
    }
    const struct setting *setting = setting_find(entry->key);
    if (setting == NULL) {
        return refuse_unknown(entry, err);
    }
    if (setting->not_in_file) {
        return error_set(err, ST_INVALID, "%s cannot be set in the file; use --%s or %s",
                         setting->name, setting_flag(setting).text, setting_variable(setting).text);
    }
    return setting_take_entry(setting, entry, value_of(settings, setting), err);
}

enum status settings_load(struct settings *settings, unsigned groups, struct error *err)
{
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        struct setting_word variable = setting_variable(setting);
        const char *text = getenv(variable.text);

        if ((setting->groups & groups) == 0 || text == NULL ||
            value_of(settings, setting)->source == SOURCE_FLAG ||
            (text[0] == '\0' && !setting->never_empty)) {
            continue;
        }
        if (settings_set(settings, setting, SOURCE_VARIABLE, text, err) != ST_OK) {
            return error_set(err, ST_INVALID, "%s %s", variable.text, err->message);
        }
    }
    const char *path = settings->config.text;
    if (path != NULL && ini_file_read(path, take_entry, settings, err) != ST_OK) {
        return ST_INVALID;
    }
    return sections_finish(settings->sections, err);
}
