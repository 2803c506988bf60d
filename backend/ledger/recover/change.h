/* An admin's recorded decisions: roll back, adopt, delete. Each appends a version under the
 * server's own lock. ST_REFUSED: CAUSE_LOCKED, CAUSE_HEAD_MOVED, or that what it
 * names is not there. */
#pragma once

#include "backend/ledger/recover/commit.h"

/* These two give the content a serial above every serial that the state ever had, unless OpenTofu
 * encrypted it. */
enum status ledger_rollback(struct ledger *ledger, const struct change_request *request,
                            int64_t version, struct entry *appended, struct error *err);
enum status ledger_adopt(struct ledger *ledger, const struct change_request *request,
                         int64_t refusal, struct entry *appended, struct error *err);

enum delete_condition {
    DELETE_IF_EMPTY, /* Under the lock, it is refused as by ledger_check_empty. */
    DELETE_ANY,
};

/* A state that is deleted already gives its tombstone. The old name of a renamed state is freed. */
enum status ledger_delete(struct ledger *ledger, const struct change_request *request,
                          enum delete_condition condition, struct entry *appended,
                          struct error *err);
