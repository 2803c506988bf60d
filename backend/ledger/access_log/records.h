/* The records of the journal system/access, which says who read what and who was denied. Each entry
 * is a batch whose body has many rows. docs/reference/format.md gives the members. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/records/authorship.h"

enum {
    /* No batch has this many rows, so BATCH * ACCESS_ROWS_MAX + PLACE numbers all rows in order. */
    ACCESS_ROWS_MAX = 100000
};

/* The `cause` of a gap. */
#define GAP_DROPPED "dropped"
#define GAP_NODE_LOST "node_lost"
#define GAP_EXPIRED "expired"
#define GAP_REWOUND "rewound"

/* `count` reads or denials from `by.time` to `last_time`; or a gap, which is a time for which some
 * may be missing. */
#define ACCESS_ROW_FIELDS(X)                                                                       \
    X(kind, kind)                                                                                  \
    X(authorship_inline, by)                                                                       \
    X(text_or_null, last_time)                                                                     \
    X(number_or_zero, count)                                                                       \
    X(text_or_null, state)                                                                         \
    X(text_or_null, way)                                                                           \
    X(flag, merged)                                                                                \
    /* A read. */                                                                                  \
    X(text_or_null, what)                                                                          \
    X(number_or_zero, version)                                                                     \
    X(number_or_zero, last_version)                                                                \
    X(number_or_zero, refusal)                                                                     \
    X(number_or_zero, run_number)                                                                  \
    X(text_or_null, compared)                                                                      \
    /* A denial. */                                                                                \
    X(text_or_null, route)                                                                         \
    /* A gap. */                                                                                   \
    X(text_or_null, cause)                                                                         \
    X(text_or_null, node)                                                                          \
    X(text_or_null, message)
CODEC_DECLARE(access_row, ACCESS_ROW_FIELDS)

/* A node that may have unwritten rows. It promises its next batch before `due_ms`. */
#define BUSY_NODE_FIELDS(X) X(text, node) X(number, written_ms) X(number, due_ms)
CODEC_DECLARE(busy_node, BUSY_NODE_FIELDS)

/* A batch, or the order of a prune. Each passes on `busy`, which has a busy_node by the id of its
 * process, and how far the journal is pruned. So the head alone tells both. */
#define ACCESS_RECORD_FIELDS(X)                                                                    \
    X(kind, kind)                                                                                  \
    X(text_or_null, batch_id)                                                                      \
    X(json, busy)                                                                                  \
    X(number_or_zero, pruned_to)                                                                   \
    X(text_or_null, pruned_until)                                                                  \
    X(flag, after_unfinished)                                                                      \
    X(json, entries)                                                                               \
    X(text_or_null, covers_until)
CODEC_DECLARE(access_record, ACCESS_RECORD_FIELDS)

/* The start of the record that follows `head`, from which it borrows. */
struct access_record access_record_after(const struct entry *head, enum kind kind);

/* The row that says that this node may have died with rows unwritten. It reaches to `now_ms`, since
 * a node that cannot write may go on serving reads long after its batch was due. */
json_t *access_gap_of_node(struct busy_node node, int64_t now_ms);
