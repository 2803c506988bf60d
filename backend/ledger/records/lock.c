#include "backend/ledger/records/lock.h"

CODEC_DEFINE(lock_notes, LOCK_NOTES_FIELDS)
CODEC_DEFINE(lock_view, LOCK_VIEW_FIELDS)
CODEC_DEFINE(lock_stamp, LOCK_STAMP_FIELDS)
