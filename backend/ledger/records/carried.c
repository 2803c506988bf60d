#include "backend/ledger/records/carried.h"

CODEC_DEFINE(waiting_set, WAITING_SET_FIELDS)
CODEC_DEFINE(decided_set, DECIDED_SET_FIELDS)

struct possible_retry possible_retry_at(const json_t *retries, size_t index)
{
    const json_t *item = json_array_get(retries, index);

    return (struct possible_retry){
        json_integer_value(json_array_get(item, 0)), json_integer_value(json_array_get(item, 1)),
        json_integer_value(json_array_get(item, 2)), json_integer_value(json_array_get(item, 3))};
}

void possible_retry_append(json_t *retries, struct possible_retry retry)
{
    json_array_append_new(retries,
                          json_pack("[IIII]", (json_int_t)retry.serial, (json_int_t)retry.size,
                                    (json_int_t)retry.id, (json_int_t)retry.head));
}
