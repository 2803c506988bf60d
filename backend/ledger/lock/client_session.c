#include "backend/ledger/lock/client_session.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "backend/ledger/internal.h"
#include "backend/ledger/read.h"
#include "backend/ledger/records/event.h"
#include "base/random.h"
#include "base/text.h"

enum status client_session_begin(struct ledger *ledger, const struct name *name,
                                 struct client_session *client_session, struct error *err)
{
    SCOPED(entry) head = {0};
    char id[RANDOM_ID_SIZE];
    enum status status = journal_head(ledger->journals, versions_of(name).text, &head, err);

    if (status == ST_OK) {
        random_id(id);
        snprintf(client_session->text, sizeof(client_session->text), "%" PRId64 "-%s", head.number,
                 id);
    }
    return status;
}

int64_t client_session_head(const char *text)
{
    struct span number = {text, strcspn(text, "-")};
    int64_t head = 0;

    return strlen(text) == number.len + RANDOM_ID_SIZE &&
                   strlen(text) < sizeof(struct client_session) &&
                   text[strspn(text, "0123456789abcdef-")] == '\0' &&
                   text_to_number(number, ENTRY_NUMBER_MAX, &head)
               ? head
               : -1;
}

bool client_session_made(const struct actor *actor, const char *by, const char *in_session)
{
    return text_equals(by, actor->name) &&
           (actor->client_session == NULL || text_equals(in_session, actor->client_session));
}

enum status client_session_find_forced(struct ledger *ledger, const struct name *name,
                                       const struct actor *actor, struct buf *lock_id,
                                       struct error *err)
{
    SCOPED(entry_page) events = {0};
    enum status status = actor->client_session == NULL
                             ? ST_OK
                             : ledger_page(ledger, name, LEDGER_EVENTS, 0, &events, err);

    for (size_t i = 0; status == ST_OK && i < events.count && lock_id->len == 0; i++) {
        struct event event = event_of(&events.rows[i]);

        if (event.kind == KIND_FORCE_UNLOCK &&
            client_session_made(actor, event.by.actor, event.by.visit)) {
            buf_add_text(lock_id, event.holder.id);
        }
    }
    return status;
}
