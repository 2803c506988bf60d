#include "backend/auth/reach.h"

#include <string.h>

#include "backend/auth/internal.h"
#include "backend/auth/tokens.h"
#include "backend/ledger/name.h"
#include "base/text.h"

CODEC_DEFINE(grant_change, GRANT_CHANGE_FIELDS)

void grant_change_add(json_t *changes, const char *holder, const char *grant, const char *old_name,
                      const char *new_name)
{
    const char *colon = strchr(grant, ':');
    const char *written = colon != NULL ? colon + 1 : grant;
    size_t fixed = strcspn(written, "{");
    bool has_claim = written[fixed] != '\0';
    SCOPED_FREE char *pattern = mem_printf("%.*s%s", (int)fixed, written, has_claim ? "*" : "");
    struct grant_change change = {.holder = holder,
                                  .grant = grant,
                                  .covers_old = name_pattern_covers(pattern, old_name),
                                  .covers_new = name_pattern_covers(pattern, new_name)};

    if (change.covers_old != change.covers_new || (has_claim && change.covers_old)) {
        json_array_append_new(changes, grant_change_encode(&change));
    }
}

struct renaming {
    const char *old_name;
    const char *new_name;
    json_t *changes;
};

static void add_holders(const struct renaming *renaming, const char *sort, const json_t *lists)
{
    const char *name = NULL;
    json_t *grants = NULL;

    json_object_foreach ((json_t *)lists, name, grants) {
        SCOPED_FREE char *holder = mem_printf("%s %s", sort, name);

        for (size_t i = 0; i < json_array_size(grants); i++) {
            grant_change_add(renaming->changes, holder,
                             json_string_value(json_array_get(grants, i)), renaming->old_name,
                             renaming->new_name);
        }
    }
}

enum status auth_add_grant_changes(struct auth *auth, const char *old_name, const char *new_name,
                                   json_t *changes, struct error *err)
{
    struct renaming renaming = {old_name, new_name, changes};
    struct jwt_verifier jwt = auth->options.jwt;
    json_auto_t *tokens = NULL;
    json_auto_t *of_tokens = json_object();
    json_auto_t *of_rules = json_object();
    enum status status = tokens_list(auth, &tokens, err);

    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const json_t *token = json_array_get(tokens, i);

        json_object_set(of_tokens, field_get_text(token, "name"), json_object_get(token, "grants"));
    }
    if (jwt.list_grants != NULL) {
        jwt.list_grants(jwt.self, of_rules);
    }
    add_holders(&renaming, "token", of_tokens);
    add_holders(&renaming, "rule", of_rules);
    add_holders(&renaming, "certificate", auth->options.certificates);
    return status;
}
