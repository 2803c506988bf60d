#include "settings/section.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"
#include "settings/value.h"

#define BLANKS " \t"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum {
    NAME_MAX_BYTES = 64,
    SECTIONS_MAX = 10000,
    ENTRIES_MAX = 1000,
};

static bool takes_suffix(const struct section_key *key)
{
    return key->name[strlen(key->name) - 1] == '.';
}

static const struct section_key *key_find(const struct section_kind *kind, const char *name)
{
    for (const struct section_key *key = kind->keys; key < kind->keys + kind->key_count; key++) {
        if (takes_suffix(key) ? span_starts_with(span_of(name), key->name)
                              : text_equals(name, key->name)) {
            return key;
        }
    }
    return NULL;
}

const struct section *section_next(const struct settings *settings, const char *kind,
                                   const struct section *after)
{
    const struct section *section = after == NULL ? settings->sections : after->next;

    while (section != NULL && !text_equals(section->kind->name, kind)) {
        section = section->next;
    }
    return section;
}

const struct section_entry *section_entry_next(const struct section *section, const char *key,
                                               const struct section_entry *after)
{
    const struct section_key *row = key_find(section->kind, key);
    const struct section_entry *entry = after == NULL ? section->entries : after->next;

    assert(row != NULL);
    while (entry != NULL && entry->key != row) {
        entry = entry->next;
    }
    return entry;
}

const struct setting_value *section_value(const struct section *section, const char *key)
{
    static const struct setting_value unset;
    const struct section_entry *entry = section_entry_next(section, key, NULL);

    return entry == NULL ? &unset : &entry->value;
}

void section_locate(const struct section *section, const struct setting_value *value,
                    struct error *err)
{
    const struct section_entry *entry = section->entries;

    while (entry != NULL && &entry->value != value) {
        entry = entry->next;
    }
    error_prefix(err, "%s:%d: [%s %s]%s%s", section->path,
                 entry != NULL && entry->value.line != 0 ? entry->value.line : section->line,
                 section->kind->name, section->name, entry != NULL ? " " : "",
                 entry != NULL ? entry->name : "");
}

static enum status find_kind(struct span word, const struct section_kind **kind, struct error *err)
{
    error_format(err, CAUSE_NONE,
                 "unknown kind of section; plain settings need no heading, and a heading is "
                 "[KIND NAME], where KIND is one of");
    for (size_t i = 0; i < section_kinds_count; i++) {
        if (span_equals(word, span_of(section_kinds[i].name))) {
            *kind = &section_kinds[i];
            return ST_OK;
        }
        error_append(err, "%s %s", i == 0 ? ":" : ",", section_kinds[i].name);
    }
    return ST_INVALID;
}

static enum status take_heading(struct section **sections, const char *path,
                                const struct ini_entry *heading, struct error *err)
{
    const char *word = heading->section + strspn(heading->section, BLANKS);
    size_t word_len = strcspn(word, BLANKS);
    const char *name = word + word_len + strspn(word + word_len, BLANKS);
    size_t len = strspn(name, NAME_CHARACTERS);
    const struct section_kind *kind = NULL;
    size_t count = 0;

    if (find_kind((struct span){word, word_len}, &kind, err) != ST_OK) {
        return ST_INVALID;
    }
    if (len == 0 || len > NAME_MAX_BYTES || name[len + strspn(name + len, BLANKS)] != '\0') {
        return error_set(err, ST_INVALID,
                         "write the heading as [%s NAME], with a name of up to %d letters, digits, "
                         "'.', '_' and '-'",
                         kind->name, NAME_MAX_BYTES);
    }
    for (; *sections != NULL; sections = &(*sections)->next, count++) {
        const struct section *other = *sections;

        if (other->kind == kind && span_equals(span_of(other->name), (struct span){name, len})) {
            return error_set(err, ST_INVALID, "[%s %s] is already on line %d; rename one of them",
                             kind->name, other->name, other->line);
        }
    }
    if (count == SECTIONS_MAX) {
        return error_set(err, ST_INVALID, "a file may have at most %d sections", SECTIONS_MAX);
    }
    *sections = mem_alloc(sizeof(**sections));
    **sections = (struct section){.kind = kind,
                                  .name = mem_printf("%.*s", (int)len, name),
                                  .path = mem_strdup(path),
                                  .line = heading->line};
    return ST_OK;
}

/* Does not repeat the key, which may be a secret on a line of its own. */
static enum status refuse_key(const struct section *section, const char *name, struct error *err)
{
    const struct section_kind *kind = section->kind;

    if (setting_find(name) != NULL) {
        return error_set(err, ST_INVALID,
                         "%s belongs to no section; move it above the first heading", name);
    }
    error_format(err, CAUSE_NONE, "unknown key in [%s %s], which takes", kind->name, section->name);
    for (size_t i = 0; i < kind->key_count; i++) {
        error_append(err, "%s %s%s", i == 0 ? ":" : ",", kind->keys[i].name,
                     takes_suffix(&kind->keys[i]) ? "NAME" : "");
    }
    return ST_INVALID;
}

static enum status add_entry(struct section *section, const struct section_key *key,
                             const struct ini_entry *given, struct error *err)
{
    const struct setting setting = {.name = given->key,
                                    .kind = key->kind,
                                    .shape = key->shape,
                                    .min = key->min,
                                    .max = key->max};
    struct setting_value value = {0};
    struct section_entry **end = &section->entries;
    size_t count = 0;

    for (; *end != NULL; end = &(*end)->next, count++) {
        if (!key->repeatable && text_equals((*end)->name, given->key)) {
            value.line = (*end)->value.line;
        }
    }
    if (count >= ENTRIES_MAX && given->line != 0) {
        return error_set(err, ST_INVALID, "a section may have at most %d lines", ENTRIES_MAX);
    }
    if (setting_take_entry(&setting, given, &value, err) != ST_OK) {
        return ST_INVALID;
    }
    value.source = given->line == 0 ? SOURCE_DEFAULT : SOURCE_FILE;
    *end = mem_alloc(sizeof(**end));
    **end = (struct section_entry){.key = key, .name = mem_strdup(given->key), .value = value};
    (*end)->suffix = (*end)->name + strlen(key->name);
    return ST_OK;
}

enum status sections_take(struct section **sections, const char *path,
                          const struct ini_entry *entry, struct error *err)
{
    struct section *section = *sections;

    if (entry->key == NULL) {
        return take_heading(sections, path, entry, err);
    }
    while (section->next != NULL) {
        section = section->next;
    }
    const struct section_key *key = key_find(section->kind, entry->key);
    if (key == NULL || !text_is_plain(span_of(entry->key)) ||
        (takes_suffix(key) && text_equals(entry->key, key->name))) {
        return refuse_key(section, entry->key, err);
    }
    return add_entry(section, key, entry, err);
}

static enum status finish_key(struct section *section, const struct section_key *key,
                              struct error *err)
{
    const struct ini_entry fallback = {.key = key->name, .value = key->fallback};

    if (section_entry_next(section, key->name, NULL) != NULL) {
        return ST_OK;
    }
    if (key->required) {
        return error_set(err, ST_INVALID, "needs a line `%s%s = ...`", key->name,
                         takes_suffix(key) ? "NAME" : "");
    }
    return key->fallback == NULL ? ST_OK : add_entry(section, key, &fallback, err);
}

enum status sections_finish(struct section *sections, struct error *err)
{
    for (struct section *section = sections; section != NULL; section = section->next) {
        for (size_t i = 0; i < section->kind->key_count; i++) {
            if (finish_key(section, &section->kind->keys[i], err) != ST_OK) {
                return section_blame(section, NULL, err);
            }
        }
    }
    return ST_OK;
}

void sections_free(struct section *sections)
{
    while (sections != NULL) {
        struct section *section = sections;

        while (section->entries != NULL) {
            struct section_entry *entry = section->entries;

            section->entries = entry->next;
            free(entry->name);
            free(entry->value.text);
            free(entry);
        }
        sections = section->next;
        free(section->name);
        free(section->path);
        free(section);
    }
}
