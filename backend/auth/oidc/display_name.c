#include "backend/auth/oidc/display_name.h"

#include <string.h>

#include "base/text.h"

enum {
    CLAIM_MAX_BYTES = 160
};

/* Every actor but a token's has a colon, and angle brackets enclose a name where it is shown. */
static char *usable_claim(const json_t *claims, const char *key)
{
    struct span text = span_trim(span_of(doc_text(claims, key, "")));
    SCOPED(buf) printable = {0};

    text_add_printable(&printable, text);
    return text.len > 0 && text.len <= CLAIM_MAX_BYTES && span_equals(text, buf_span(&printable)) &&
                   strpbrk(buf_text(&printable), ":<>") == NULL
               ? span_dup(text)
               : NULL;
}

/* Some providers send no `email_verified`, and some send it as text. */
static bool email_is_unverified(const json_t *claims)
{
    const json_t *verified = json_object_get(claims, "email_verified");

    return json_is_false(verified) || text_equals(json_string_value(verified), "false");
}

char *display_name_of(const json_t *claims, const char *issuer)
{
    static const char *const keys[] = {"name", "preferred_username"};
    SCOPED_FREE char *email = usable_claim(claims, "email");

    if (email != NULL && strchr(email, '@') != NULL && !email_is_unverified(claims)) {
        return mem_strdup(email);
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        SCOPED_FREE char *name = usable_claim(claims, keys[i]);

        /* A single word could be `admin`, a token's name, or somebody else's email. */
        if (name != NULL) {
            return strchr(name, ' ') != NULL ? mem_strdup(name)
                                             : mem_printf("%s (%s)", name, issuer);
        }
    }
    return NULL;
}
