#include "backend/api/shown.h"

#include "base/text.h"

struct revision shown_caller_revision(const struct caller *caller)
{
    json_auto_t *identity =
        json_pack("[oo]", doc_string(caller->actor), grants_describe(&caller->grants));

    return revision_of(identity);
}

enum status shown_read(struct exchange *exchange, struct error *err)
{
    const char *seen = http_request_header(exchange->request, "Tfledger-Caller");

    exchange->actor.revision = http_request_query(exchange->request, "revision");
    /* The routes that sign in and out identify nobody. */
    if (seen == NULL || exchange->caller.kind == CALLER_NOBODY ||
        text_equals(seen, shown_caller_revision(&exchange->caller).text)) {
        return ST_OK;
    }
    return error_refuse(err, CAUSE_CALLER_CHANGED,
                        "you are now signed in as %s, which is not the name or not the grants that "
                        "were shown to you, so nothing was done. Reload, and look again",
                        exchange->caller.actor);
}
