#include "backend/ledger/records/event.h"

CODEC_DEFINE(event, EVENT_FIELDS)

struct event event_of(const struct entry *entry)
{
    return event_decode(entry->record);
}

struct event event_start(enum kind kind, const struct actor *actor, const char *reason)
{
    struct event event = event_decode(NULL);

    event.kind = kind;
    event.by = authorship_of(actor, reason);
    return event;
}
