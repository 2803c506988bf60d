#include "backend/ledger/records/carried.h"

CODEC_DEFINE(waiting_set, WAITING_SET_FIELDS)
CODEC_DEFINE(decided_set, DECIDED_SET_FIELDS)
