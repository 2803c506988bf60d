#include "backend/http/pattern.h"

#include <string.h>

#include "base/text.h"

static struct span *slot_at(struct span pattern, struct path_parts *parts)
{
    if (span_starts_with(pattern, "{org}")) {
        return &parts->org;
    }
    return span_starts_with(pattern, "{secret}") ? &parts->secret : &parts->id;
}

/* For a pattern without {name}. */
static bool match_fixed(struct span pattern, struct span path, struct path_parts *parts)
{
    while (pattern.len > 0) {
        size_t pattern_step = 1;
        size_t path_step = 1;

        if (pattern.data[0] == '{') {
            const char *slash = memchr(path.data, '/', path.len);

            path_step = slash == NULL ? path.len : (size_t)(slash - path.data);
            pattern_step = strcspn(pattern.data, "}") + 1;
            *slot_at(pattern, parts) = span_slice(path, 0, path_step);
        } else if (path.len == 0 || path.data[0] != pattern.data[0]) {
            return false;
        }
        if (path_step == 0) {
            return false;
        }
        pattern = span_slice(pattern, pattern_step, SIZE_MAX);
        path = span_slice(path, path_step, SIZE_MAX);
    }
    return path.len == 0;
}

bool pattern_match(const char *pattern, const char *path, struct path_parts *parts)
{
    const char *slot = strstr(pattern, "{name}");
    struct span rest = span_of(path);

    *parts = (struct path_parts){SPAN(""), SPAN(""), SPAN(""), SPAN("")};
    if (rest.len > 1 && path[rest.len - 1] == '/') {
        rest.len--;
    }
    if (slot == NULL) {
        return match_fixed(span_of(pattern), rest, parts);
    }
    struct span before = {pattern, (size_t)(slot - pattern)};
    const char *after = slot + strlen("{name}");
    if (!span_equals(span_slice(rest, 0, before.len), before)) {
        return false;
    }
    rest = span_slice(rest, before.len, SIZE_MAX);

    /* What follows the name has a known number of segments, so count them from the end. */
    size_t name_len = rest.len;
    for (size_t left = text_count(after, '/'); left > 0; left--) {
        const char *slash = memrchr(rest.data, '/', name_len);

        if (slash == NULL) {
            return false;
        }
        name_len = (size_t)(slash - rest.data);
    }
    parts->name = span_slice(rest, 0, name_len);
    return match_fixed(span_of(after), span_slice(rest, name_len, SIZE_MAX), parts);
}

bool pattern_has_name(const char *pattern)
{
    return strstr(pattern, "{name}") != NULL;
}
