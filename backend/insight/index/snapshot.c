#include "backend/insight/index/internal.h"

void snapshot_release(struct snapshot *snapshot)
{
    entry_release(&snapshot->entry);
    inventory_release(&snapshot->inventory);
    *snapshot = (struct snapshot){0};
}

enum status snapshot_read(const struct effort *effort, const struct track *track, int64_t number,
                          struct snapshot *snapshot, struct error *err)
{
    SCOPED_BODY *body = NULL;
    enum status status = ledger_version_body(effort->ledger, effort->index->ledger, &track->state,
                                             number, &snapshot->entry, &body, err);

    snapshot->number = number;
    if (status == ST_OK && body != NULL) {
        status = inventory_read(body, &snapshot->inventory, err);
    }
    if (status == ST_REFUSED || status == ST_DAMAGED) {
        snapshot->gap = cause_name(error_cause(status, err));
        return ST_OK;
    }
    return status;
}
