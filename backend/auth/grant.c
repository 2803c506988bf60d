#include "backend/auth/grant.h"

#include <assert.h>
#include <string.h>

#include "backend/ledger/name.h"
#include "base/text.h"

#define GRANT_EXAMPLE "such as write:dev/*"

static const char *const roles[] = {
    [ACTION_OUTPUTS] = "outputs", [ACTION_AUDIT] = "audit", [ACTION_READ] = "read",
    [ACTION_LOCK] = "plan",       [ACTION_WRITE] = "write", [ACTION_ADMIN] = "admin",
    [ACTION_AGENT] = "agent",
};

const char *action_role(enum action action)
{
    assert(action >= ACTION_OUTPUTS && action <= ACTION_AGENT);
    return roles[action];
}

/* Each role has all that the ones before it have, except that an auditor sees no value. */
static bool role_has(enum action role, enum action action)
{
    return action >= ACTION_OUTPUTS &&
           (role == action || (role >= ACTION_READ && role <= ACTION_ADMIN && role > action));
}

static bool pattern_covers(const char *pattern, const char *name)
{
    size_t fixed = strcspn(pattern, "*");

    if (pattern[fixed] == '\0') {
        return text_equals(pattern, name);
    }
    return fixed == 0 || (name != NULL && strncmp(name, pattern, fixed) == 0);
}

void grants_release(struct grants *grants)
{
    for (size_t i = 0; i < grants->count; i++) {
        free(grants->items[i].pattern);
    }
    free(grants->items);
    *grants = (struct grants){0};
}

static void add(struct grants *grants, enum action role, const char *pattern)
{
    for (size_t i = 0; i < grants->count; i++) {
        if (grants->items[i].role == role && text_equals(grants->items[i].pattern, pattern)) {
            return;
        }
    }
    grants->items = mem_resize(grants->items, grants->count + 1, sizeof(*grants->items));
    grants->items[grants->count++] = (struct grant){role, mem_strdup(pattern)};
}

static enum status check_pattern(const char *pattern, struct error *err)
{
    size_t len = strlen(pattern);
    size_t fixed = strcspn(pattern, "*");
    struct name name;

    if (fixed + 1 < len) {
        return error_set(err, ST_INVALID, "an asterisk can only end the pattern, " GRANT_EXAMPLE);
    }
    if (len > 0 && pattern[len - 1] == '/') {
        return error_set(err, ST_INVALID,
                         "the pattern ends in a slash. Take it off for one state, or add an "
                         "asterisk for all below, " GRANT_EXAMPLE);
    }
    /* The asterisk passes for a segment, or the end of one. */
    if (name_parse(pattern, &name, err) != ST_OK) {
        return error_set(err, ST_INVALID, "the pattern is %s", err->message);
    }
    return ST_OK;
}

enum status grants_add(struct grants *grants, const char *text, struct error *err)
{
    const char *colon = strchr(text, ':');

    if (colon == NULL) {
        return error_set(err, ST_INVALID, "a grant is ROLE:PATTERN, " GRANT_EXAMPLE);
    }
    for (enum action role = ACTION_OUTPUTS; role <= ACTION_AGENT; role++) {
        if (!span_equals((struct span){text, (size_t)(colon - text)}, span_of(roles[role]))) {
            continue;
        }
        enum status status = check_pattern(colon + 1, err);
        if (status == ST_OK) {
            add(grants, role, colon + 1);
        }
        return status;
    }
    return error_set(
        err, ST_INVALID,
        "there is no such role. Use outputs, audit, read, plan, write, admin or agent");
}

enum status grants_add_list(struct grants *grants, const json_t *list, struct error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));

        if (grants_add(grants, text == NULL ? "" : text, err) != ST_OK) {
            return error_wrap(err, ST_INVALID, "grant %zu", i + 1);
        }
    }
    return ST_OK;
}

json_t *grants_describe(const struct grants *grants)
{
    json_t *list = json_array();

    for (size_t i = 0; i < grants->count; i++) {
        SCOPED_FREE char *text =
            mem_printf("%s:%s", roles[grants->items[i].role], grants->items[i].pattern);

        json_array_append_new(list, doc_string(text));
    }
    return list;
}

bool grants_have_role(const struct grants *grants, enum action role)
{
    for (size_t i = 0; i < grants->count; i++) {
        if (grants->items[i].role == role) {
            return true;
        }
    }
    return false;
}

bool grants_allow(const struct grants *grants, enum action action, const char *name)
{
    for (size_t i = 0; i < grants->count; i++) {
        if (role_has(grants->items[i].role, action) &&
            pattern_covers(grants->items[i].pattern, name)) {
            return true;
        }
    }
    return false;
}
