#include "backend/ledger/reveal.h"

#include "backend/ledger/internal.h"

static enum status make_event(void *record, const struct entry *newest, struct journal_draft *draft,
                              struct error *err)
{
    (void)newest;
    (void)err;
    draft->fields = json_deep_copy(record);
    return ST_OK;
}

enum status ledger_record_reveal(struct ledger *ledger, const struct name *name,
                                 const struct actor *actor, const char *reason, json_t *notes,
                                 struct error *err)
{
    json_auto_t *record = record_new(KIND_REVEAL, actor, reason);

    if (ledger->locks == NULL) {
        return error_set(err, ST_INVALID,
                         "a reveal is recorded, which needs a server. Drop --store, or read the "
                         "state with `tfledger show`");
    }
    json_object_update(record, notes);

    enum status status =
        journal_update(ledger->journals, events_of(name).text, make_event, record, NULL, err);
    return status == ST_OK ? ST_OK : error_wrap(err, status, "record the reveal");
}
