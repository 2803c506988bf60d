#include "settings/settings.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/text.h"
#include "base/text_file.h"
#include "settings/section.h"
#include "settings/value.h"

#define VARIABLE_PREFIX "TFLEDGER_"

enum {
    FILE_MAX_BYTES = 1024 * 1024,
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

enum status settings_set(struct settings *settings, const struct setting *setting,
                         enum setting_source source, const char *text, struct error *err)
{
    return setting_take_text(setting, source, text, value_of(settings, setting), err);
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

static enum status load_file(struct settings *settings, struct error *err)
{
    const char *path = settings->config.text;
    SCOPED(buf) text = {0};

    if (text_file_read(path, FILE_MAX_BYTES, &text, err) != ST_OK) {
        return ST_INVALID;
    }
    /* A template that failed leaves an empty file, and the defaults would serve another store. */
    if (span_trim(buf_span(&text)).len == 0) {
        return error_set(err, ST_INVALID, "%s is empty; if that is meant, put a comment in it",
                         path);
    }
    enum status status = ini_file_parse(path, buf_span(&text), take_entry, settings, err);
    return status == ST_OK ? sections_finish(settings->sections, err) : status;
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
    return settings->config.text == NULL ? ST_OK : load_file(settings, err);
}
