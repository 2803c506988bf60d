#include "backend/insight/index/internal.h"
#include "backend/ledger/records/version.h"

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
    enum status status = ledger_version_body(effort->journals, effort->index->ledger, &track->state,
                                             number, &snapshot->entry, &body, err);

    snapshot->number = number;
    if (status == ST_OK && body != NULL) {
        status = inventory_read(body, &snapshot->inventory, err);
    }
    /* Under the old name of a renamed state there is nothing left to find. */
    if (status == ST_REFUSED && head_renamed_to(&snapshot->entry) != NULL) {
        return ST_OK;
    }
    if (status == ST_REFUSED || status == ST_DAMAGED) {
        snapshot->gap = cause_name(error_cause(status, err));
        return ST_OK;
    }
    return status;
}

enum status snapshot_secrets(struct index *index, const struct track *track,
                             const struct snapshot *snapshot, struct secrets *secrets,
                             struct error *err)
{
    struct variable_source source = index->variables;
    json_auto_t *variables = NULL;
    enum status status =
        source.read == NULL ? ST_OK : source.read(source.self, &track->state, &variables, err);

    if (status == ST_OK) {
        status = secrets_add_variables_within_budget(secrets, variables, err);
    }
    return status == ST_OK ? inventory_add_secrets(&snapshot->inventory, secrets, err) : status;
}
