#include "backend/ledger/records/lock.h"

#include "base/text.h"

CODEC_DEFINE(lock_notes, LOCK_NOTES_FIELDS)
CODEC_DEFINE(lock_view, LOCK_VIEW_FIELDS)
CODEC_DEFINE(lock_stamp, LOCK_STAMP_FIELDS)

const char *lock_notes_operation(const struct lock_notes *notes)
{
    bool may_write = text_equals(notes->operation, "OperationTypeApply") || notes->by_identity;

    return may_write && text_equals(notes->by.context.command, OPERATION_DESTROY)
               ? OPERATION_DESTROY
               : notes->operation;
}
