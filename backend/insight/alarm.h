/* The one rule for when an operation looks like an accident. */
#pragma once

#include "backend/ledger/operation.h"

enum {
    ALARM_COUNT_MIN = 10
};

/* Of managed instances. */
struct loss {
    int64_t removed;
    int64_t had;
};

/* What an operation removed, all told. `changes` is its net change, or NULL if that is not known,
 * and then the records' counts are compared. Nothing is lost yet while it is under way, because an
 * apply destroys what it replaces first. Nor is anything lost by going back, which has warned. */
struct loss loss_of(const struct operation *operation, const json_t *changes);

/* At least `count_min` instances, or at least half of them. */
bool loss_is_alarming(struct loss loss, int64_t count_min);

/* The protocol's Alarm object, or NULL if the operation calls for none. */
json_t *alarm_describe(const struct operation *operation, const json_t *changes);
