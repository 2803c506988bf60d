/* Named, repeatable parts of the settings file, each under a `[KIND NAME]` heading. To add a kind,
 * add its keys and a row to section_table.c. */
#pragma once

#include "base/ini_file.h"
#include "settings/settings.h"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order suits the rows. */
struct section_key {
    const char *name; /* One that ends in '.', such as "claim.", takes any suffix. */
    enum setting_kind kind;
    const char *fallback;
    const char *shape; /* Of a choice: its words, with '|' between. */
    int64_t min;
    int64_t max; /* 0: none. */
    bool required;
    bool repeatable;
};

struct section_kind {
    const char *name;
    const struct section_key *keys;
    size_t key_count;
};

extern const struct section_kind section_kinds[];
extern const size_t section_kinds_count;

struct section_entry {
    const struct section_key *key;
    char *name;                 /* In full, such as "claim.repository". */
    const char *suffix;         /* Such as "repository"; empty for a plain key. */
    struct setting_value value; /* `line` is 0 for a default. */
    struct section_entry *next;
};

/* Belongs to its settings. */
struct section {
    const struct section_kind *kind;
    char *name; /* Up to 64 letters, digits and "._-". No other of its kind has it. */
    char *path;
    int line;
    struct section_entry *entries;
    struct section *next;
};

/* The sections of a kind, in the file's order: pass NULL as `after` for the first. NULL at the end.
 */
const struct section *section_next(const struct settings *settings, const char *kind,
                                   const struct section *after);

/* Likewise, the entries of a key, which is spelled as in the table. */
const struct section_entry *section_entry_next(const struct section *section, const char *key,
                                               const struct section_entry *after);

/* A key's first value, or its default. Never NULL: without either, `text` is NULL. */
const struct setting_value *section_value(const struct section *section, const char *key);

/* For code that finds a value bad: puts "PATH:LINE: [KIND NAME] KEY: " in front of the message in
 * `err`. With a NULL `value`, it blames the heading. */
void section_locate(const struct section *section, const struct setting_value *value,
                    struct error *err);
#define section_blame(section, value, err)                                                         \
    (section_locate(section, value, err), status_pass(ST_INVALID))

/* For settings.c. `sections_take` is given each heading and each entry below one. */
enum status sections_take(struct section **sections, const char *path,
                          const struct ini_entry *entry, struct error *err);
/* Fills in the defaults, and checks that no required key is missing. */
enum status sections_finish(struct section *sections, struct error *err);
void sections_free(struct section *sections);
