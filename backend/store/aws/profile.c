#include "backend/store/aws/profile.h"

#include <string.h>
#include <strings.h>

#include "base/ini_file.h"
#include "base/text.h"
#include "base/text_file.h"

enum {
    FILE_MAX_BYTES = 4 << 20
};

struct profile_reader {
    struct aws_profile *profile;
    const char *name;
    enum aws_file kind;
    bool inside;
    size_t group_indent; /* That of a line such as "s3 =", which nests deeper ones. */
};

static bool is_wanted_heading(const struct profile_reader *reader, const char *heading)
{
    struct span name = span_trim(span_of(heading));
    struct typed_value typed;

    if (reader->kind == AWS_FILE_CONFIG && !span_equals(name, SPAN("default"))) {
        if (!span_starts_with(name, "profile ")) {
            return false;
        }
        name = span_slice(name, strlen("profile "), SIZE_MAX);
    }
    return typed_value_parse(name, &typed, &(struct error){0}) == ST_OK &&
           span_equals(typed.text, span_of(reader->name));
}

static enum status take_profile_entry(void *self, const struct ini_entry *entry, struct error *err)
{
    struct profile_reader *reader = self;
    struct typed_value typed = {.text = span_of(entry->value)};

    if (entry->key == NULL) {
        reader->inside = is_wanted_heading(reader, entry->section);
        reader->profile->found |= reader->inside;
        reader->group_indent = SIZE_MAX;
    } else if (reader->inside && entry->indent <= reader->group_indent) {
        /* These two are command lines, in which a shell's quotes may stand anywhere. */
        if (!text_list_has("credential_process,cli_pager", entry->key) &&
            typed_value_parse(typed.text, &typed, err) != ST_OK) {
            return ST_INVALID;
        }
        strings_add(&reader->profile->names, span_of(entry->key));
        strings_add(&reader->profile->values, typed.text);
        reader->group_indent = typed.text.len == 0 ? entry->indent : SIZE_MAX;
    }
    return ST_OK;
}

enum status aws_profile_read(struct aws_profile *profile, const char *name, enum aws_file kind,
                             const char *path, struct error *err)
{
    struct profile_reader reader = {.profile = profile, .name = name, .kind = kind};
    SCOPED(buf) text = {0};
    enum status status =
        path == NULL ? ST_ABSENT : text_file_read(path, FILE_MAX_BYTES, &text, err);

    if (status == ST_OK) {
        status = ini_file_parse(path, buf_span(&text), take_profile_entry, &reader, err);
    }
    return status == ST_ABSENT ? ST_OK : status;
}

const char *aws_profile_get(const struct aws_profile *profile, const char *setting)
{
    for (size_t i = profile->names.count; i-- > 0;) {
        if (strcasecmp(profile->names.items[i], setting) == 0) {
            return profile->values.items[i][0] == '\0' ? NULL : profile->values.items[i];
        }
    }
    return NULL;
}

void aws_profile_release(struct aws_profile *profile)
{
    strings_release(&profile->names);
    strings_release(&profile->values);
    profile->found = false;
}
