#include "backend/ledger/access_log/records.h"

#include "base/units.h"

CODEC_DEFINE(access_row, ACCESS_ROW_FIELDS)
CODEC_DEFINE(busy_node, BUSY_NODE_FIELDS)
CODEC_DEFINE(access_record, ACCESS_RECORD_FIELDS)

struct access_record access_record_after(const struct entry *head, enum kind kind)
{
    struct access_record before = access_record_decode(head->record);

    return (struct access_record){.kind = kind,
                                  .busy = before.busy,
                                  .pruned_to = before.pruned_to,
                                  .pruned_until = before.pruned_until};
}

json_t *access_gap_of_node(struct busy_node node, int64_t now_ms)
{
    struct units_text written = units_time(node.written_ms);
    struct units_text last = units_time(now_ms > node.due_ms ? now_ms : node.due_ms);

    return access_row_encode(&(struct access_row){
        .kind = KIND_GAP,
        .by.time = written.text,
        .last_time = last.text,
        .cause = GAP_NODE_LOST,
        .node = node.node,
        .message = "a node died or lost the store, so its reads and denials after this time may "
                   "be missing",
    });
}
