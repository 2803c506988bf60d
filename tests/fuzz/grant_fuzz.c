/* The input is a grant, a line break and a name. The grant is stored as it was given, and covers no
 * more than it says. */
#include <assert.h>
#include <string.h>

#include "backend/auth/grant.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool covers(const char *pattern, const char *name)
{
    size_t len = strlen(pattern);

    return text_equals(pattern, name) ||
           (pattern[len - 1] == '*' && strncmp(pattern, name, len - 1) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *input = span_dup((struct span){(const char *)data, size});
    char *name = input;
    const char *text = strsep(&name, "\n");
    SCOPED(grants) grants = {0};
    struct error err;

    if (grants_add(&grants, text, &err) != ST_OK) {
        assert(grants.count == 0);
        return 0;
    }
    json_auto_t *stored = grants_describe(&grants);
    assert(text_equals(json_string_value(json_array_get(stored, 0)), text));

    const struct grant *grant = &grants.items[0];
    assert(grants_allow(&grants, grant->role, NULL) == text_equals(grant->pattern, "*"));
    assert(name == NULL ||
           grants_allow(&grants, grant->role, name) == covers(grant->pattern, name));
    for (enum action action = ACTION_OUTPUTS; action <= ACTION_ADMIN; action++) {
        bool beyond = action > grant->role || (grant->role < ACTION_READ && action != grant->role);

        assert(!beyond || !grants_allow(&grants, action, name));
    }
    return 0;
}
