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

int64_t refusal_id(const struct entry *event)
{
    enum kind kind = kind_of(event->record);

    return kind == KIND_REFUSAL_REPEAT ? event_of(event).refusal
           : kind == KIND_REFUSAL      ? event->number
                                       : 0;
}
