#include "backend/ledger/records/authorship.h"

CODEC_DEFINE(authorship, AUTHORSHIP_FIELDS)

struct authorship authorship_of(const struct actor *actor, const char *reason)
{
    return (struct authorship){.actor = actor->name,
                               .actor_name = actor->display_name,
                               .login = actor->login,
                               .visit = actor->client_session,
                               .address = actor->address,
                               .reason = reason != NULL && reason[0] != '\0' ? reason : NULL,
                               .context = actor->context};
}

const char *authorship_name(struct authorship by)
{
    return by.actor != NULL ? by.actor : "somebody";
}

json_t *record_new(enum kind kind, const struct actor *actor, const char *reason)
{
    json_t *record = json_object();

    field_put_kind(record, "kind", kind);
    field_put_authorship_inline(record, NULL, authorship_of(actor, reason));
    return record;
}
