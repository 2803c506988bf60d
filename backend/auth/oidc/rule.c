#include "backend/auth/oidc/rule.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

#define EACH_ENTRY(entry, rule, key)                                                               \
    for (const struct section_entry *(entry) = section_entry_next(rule, key, NULL);                \
         (entry) != NULL; (entry) = section_entry_next(rule, key, entry))

/* False for what is not a string, a whole number, true or false. */
static bool add_scalar(struct buf *out, const json_t *claim)
{
    if (json_is_string(claim)) {
        buf_add_text(out, json_string_value(claim));
    } else if (json_is_integer(claim) || json_is_boolean(claim)) {
        doc_dump(claim, out);
    } else {
        return false;
    }
    return true;
}

static bool scalar_matches(const char *condition, const json_t *claim)
{
    SCOPED(buf) text = {0};
    SCOPED(buf) glob = {0};

    for (const char *c = condition; *c != '\0'; c++) {
        buf_add_text(&glob, strchr("?[\\", *c) != NULL ? "\\" : "");
        buf_add_char(&glob, *c);
    }
    return add_scalar(&text, claim) && fnmatch(buf_text(&glob), buf_text(&text), 0) == 0;
}

static bool condition_holds(const struct section_entry *condition, const json_t *claims)
{
    const json_t *claim = json_object_get(claims, condition->suffix);

    for (size_t i = 0; i < json_array_size(claim); i++) {
        if (scalar_matches(condition->value.text, json_array_get(claim, i))) {
            return true;
        }
    }
    return scalar_matches(condition->value.text, claim);
}

/* The rule fixes how many segments a value fills, so that none reaches into another's names. */
static bool add_claim(struct buf *out, const struct section *rule, const char *name,
                      const json_t *claims)
{
    SCOPED(buf) value = {0};
    size_t slashes = 0;

    EACH_ENTRY(condition, rule, "claim.")
    {
        if (text_equals(condition->suffix, name)) {
            slashes = text_count(condition->value.text, '/');
        }
    }
    bool fits = add_scalar(&value, json_object_get(claims, name)) && value.len > 0 &&
                strchr(value.data, '*') == NULL && text_count(value.data, '/') == slashes;
    buf_add(out, buf_span(&value));
    return fits;
}

/* Puts a claim in the place of each {NAME}; with NULL `claims`, a stand-in. */
static bool expand_grant(struct buf *out, const struct section *rule, const char *grant,
                         const json_t *claims)
{
    size_t role_len = strcspn(grant, ":");
    const char *at = grant + role_len + (grant[role_len] == ':');

    buf_add(out, (struct span){grant, (size_t)(at - grant)});
    for (;;) {
        struct span segment = {at, strcspn(at, "/")};
        size_t plain_len = strcspn(at, "/{}");

        if (plain_len == segment.len) {
            buf_add(out, segment);
        } else if (at[0] != '{' || segment.len < 3 || strcspn(at + 1, "{}") != segment.len - 2 ||
                   at[segment.len - 1] != '}') {
            return false;
        } else if (claims == NULL) {
            buf_add_char(out, 'x');
        } else {
            SCOPED_FREE char *name = span_dup(span_slice(segment, 1, segment.len - 2));

            if (!add_claim(out, rule, name, claims)) {
                return false;
            }
        }
        if (at[segment.len] == '\0') {
            return true;
        }
        buf_add_char(out, '/');
        at += segment.len + 1;
    }
}

/* Every JWT that gets as far as the rules has the right issuer and audience. */
static bool is_restrictive(const struct section_entry *condition)
{
    const char *text = condition->value.text;

    return text[strspn(text, "*/:")] != '\0' && !text_equals(condition->suffix, "iss") &&
           !text_equals(condition->suffix, "aud");
}

enum status rule_check(const struct section *rule, struct error *err)
{
    SCOPED(grants) grants = {0};
    bool is_restricted = false;

    EACH_ENTRY(condition, rule, "claim.")
    {
        is_restricted |= is_restrictive(condition);
    }
    if (!is_restricted) {
        error_format(err, CAUSE_NONE,
                     "would let in everybody who can get a JWT from the issuer; add a condition "
                     "such as `claim.repository = acme/app`");
        return section_blame(rule, NULL, err);
    }
    EACH_ENTRY(grant, rule, "grant")
    {
        SCOPED(buf) text = {0};

        if (!expand_grant(&text, rule, grant->value.text, NULL)) {
            error_format(err, CAUSE_NONE,
                         "a claim must fill a whole segment, as in write:dev/{repository}/*");
            return section_blame(rule, &grant->value, err);
        }
        if (grants_add(&grants, buf_text(&text), err) != ST_OK) {
            return section_blame(rule, &grant->value, err);
        }
    }
    return ST_OK;
}

bool rule_apply(const struct section *rule, const json_t *claims, struct grants *grants)
{
    EACH_ENTRY(condition, rule, "claim.")
    {
        if (!condition_holds(condition, claims)) {
            return false;
        }
    }
    EACH_ENTRY(grant, rule, "grant")
    {
        SCOPED(buf) text = {0};
        struct error ignored; /* A value such as ".." makes no name, and so no grant. */

        if (expand_grant(&text, rule, grant->value.text, claims)) {
            grants_add(grants, buf_text(&text), &ignored);
        }
    }
    return true;
}

static void add_once(struct strings *names, struct span name)
{
    SCOPED_FREE char *text = span_dup(name);

    if (!strings_contain(names, text)) {
        strings_add(names, name);
    }
}

void rule_list_claims(const struct section *rule, struct strings *names)
{
    EACH_ENTRY(condition, rule, "claim.")
    {
        add_once(names, span_of(condition->suffix));
    }
    EACH_ENTRY(grant, rule, "grant")
    {
        for (const char *at = strchr(grant->value.text, '{'); at != NULL;
             at = strchr(at + 1, '{')) {
            add_once(names, (struct span){at + 1, strcspn(at + 1, "}")});
        }
    }
}
