#include "backend/ledger/events.h"

static enum status draft_event(void *event, const struct entry *newest, struct journal_draft *draft,
                               struct error *err)
{
    (void)newest;
    (void)err;
    draft->fields = event_encode(event);
    return ST_OK;
}

enum status ledger_record_event(struct ledger *ledger, const struct name *name, struct event event,
                                struct error *err)
{
    enum status status = journal_update(ledger_journals(ledger), events_of(name).text, draft_event,
                                        &event, NULL, err);

    return status == ST_OK ? ST_OK
                           : error_wrap(err, status, "record the %s", kind_table[event.kind].name);
}
