/* Not read with inih, which cuts lines at 200 bytes, far less than a session token, and takes the
 * nested settings of this format for continued values. */
#include "backend/store/aws/profile.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"

enum {
    FILE_MAX_BYTES = 4 << 20
};

/* Takes what precedes `end`, or all there is, off the front of `text`, and drops `end`. */
static struct span take_until(struct span *text, char end)
{
    const char *found = text->len > 0 ? memchr(text->data, end, text->len) : NULL;
    struct span front = span_slice(*text, 0, found ? (size_t)(found - text->data) : SIZE_MAX);

    *text = span_slice(*text, front.len + 1, SIZE_MAX);
    return front;
}

static struct span without_comment(struct span line)
{
    for (size_t i = 0; i < line.len; i++) {
        if ((line.data[i] == '#' || line.data[i] == ';') &&
            (i == 0 || isspace((unsigned char)line.data[i - 1]))) {
            return span_slice(line, 0, i);
        }
    }
    return line;
}

static bool section_is(struct span line, const char *name, enum aws_file kind)
{
    struct span rest = span_slice(line, 1, SIZE_MAX);
    struct span section = span_trim(take_until(&rest, ']'));

    if (kind == AWS_FILE_CONFIG && !span_equals(section, SPAN("default"))) {
        if (!span_equals(take_until(&section, ' '), SPAN("profile"))) {
            return false;
        }
        section = span_trim(section);
    }
    if (section.len > 2 && section.data[0] == '"' && section.data[section.len - 1] == '"') {
        section = span_slice(section, 1, section.len - 2);
    }
    return span_equals(section, span_of(name));
}

void aws_profile_parse(struct aws_profile *profile, const char *name, enum aws_file kind,
                       struct span text)
{
    bool inside = false;
    size_t group_indent = SIZE_MAX; /* That of a line such as "s3 =", which nests deeper ones. */

    if (span_starts_with(text, "\xef\xbb\xbf")) {
        text = span_slice(text, 3, SIZE_MAX);
    }
    while (text.len > 0) {
        struct span whole = without_comment(take_until(&text, '\n'));
        struct span line = span_trim(whole);

        if (span_starts_with(line, "[")) {
            inside = section_is(line, name, kind);
            profile->found |= inside;
            group_indent = SIZE_MAX;
        } else if (inside && line.len > 0 && (size_t)(line.data - whole.data) <= group_indent) {
            size_t indent = (size_t)(line.data - whole.data);

            strings_add(&profile->names, span_trim(take_until(&line, '=')));
            strings_add(&profile->values, span_trim(line));
            group_indent = line.len == 0 ? indent : SIZE_MAX;
        }
    }
}

enum status aws_profile_read(struct aws_profile *profile, const char *name, enum aws_file kind,
                             const char *path, struct error *err)
{
    SCOPED(buf) text = {0};
    enum status status = path == NULL ? ST_ABSENT : file_read(path, FILE_MAX_BYTES, &text, err);

    if (status == ST_OK) {
        aws_profile_parse(profile, name, kind, buf_span(&text));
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
