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
        struct name pattern;
        enum status status = name_pattern_parse(colon + 1, &pattern, err);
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
            name_pattern_covers(grants->items[i].pattern, name)) {
            return true;
        }
    }
    return false;
}
