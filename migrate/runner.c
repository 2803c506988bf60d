#include "migrate/runner.h"

#include "backend/workspaces/workspaces.h"
#include "base/parallel.h"
#include "migrate/transfer.h"

/* Also notes what will not come. Asks the target nothing. */
static enum status read_settings(const struct migration *migration, struct migration_item *item,
                                 struct error *err)
{
    const struct source *source = migration->source;

    if (!item->state->has_settings) {
        return ST_OK;
    }
    if (!workspace_name_fits(item->name.text)) {
        strings_add(&item->notes,
                    SPAN("its tags, settings and variables are left out, and `cloud {}` cannot "
                         "reach it, since the name is not ORGANIZATION/WORKSPACE"));
        return ST_OK;
    }
    enum status status =
        source->driver->settings(source->self, item->state, &item->settings, &item->notes, err);
    if (status != ST_OK) {
        return error_wrap(err, status, "read the settings");
    }
    /* Under new names, the old patterns could open other states to its runs. */
    if (migration->renames && json_array_size(json_object_get(item->settings, "reads")) > 0) {
        json_object_del(item->settings, "reads");
        strings_add(&item->notes, SPAN("the list of states that its runs may read is left out, "
                                       "since it has the old names. Set it with --reads"));
    }
    return ST_OK;
}

/* The server decides which of them it takes. */
static enum status bring_settings(const struct migration *migration, struct migration_item *item,
                                  struct error *err)
{
    const struct target *target = migration->target;

    /* Settings would create the deleted workspace again, without its state. */
    if (item->state->has_settings && item->head.record.kind == KIND_DELETE) {
        strings_add(&item->notes, SPAN("its settings are left out, since its state is deleted"));
        return ST_OK;
    }
    enum status status = read_settings(migration, item, err);
    if (migration->mode != MIGRATION_WRITE) {
        return status;
    }
    if (status == ST_OK && item->settings != NULL) {
        status = target->take_settings(target->self, &item->name, item->state->origin,
                                       item->settings, &item->taken, err);
    }
    return status == ST_OK ? ST_OK
                           : error_wrap(err, status, "%sits settings did not arrive",
                                        item->head.version > 0 ? "the state is here, but " : "");
}

static enum status run_item(void *self, size_t index, struct error *err)
{
    struct migration *migration = self;
    struct migration_item *item = &migration->items[index];

    if (!item->is_planned || migration_is_stopped(migration)) {
        return ST_OK;
    }
    item->status = transfer_state(migration, item, err);
    /* Settings follow only a state that arrived. A client would take a workspace without its state
     * for a new one, and create everything. */
    if (item->status == ST_OK) {
        item->status = bring_settings(migration, item, err);
    }
    if (item->status != ST_OK) {
        item->outcome = item->status == ST_LOCKED ? OUTCOME_LEFT : OUTCOME_FAILED;
        item->message =
            !item->head.record.importing
                ? mem_strdup(err->message)
                : mem_printf("%s. It %s half-imported, and answers 503 until a run finishes it or "
                             "`tfledger rollback` chooses its current version",
                             err->message, migration->mode == MIGRATION_WRITE ? "is" : "would be");
    }
    migration->states_done++;
    return ST_OK;
}

void migration_run(struct migration *migration, enum migration_mode mode)
{
    migration->mode = mode;
    migration->states_done = 0;
    migration->versions_done = 0;
    migration->bytes_done = 0;
    for (size_t i = 0; i < migration->count; i++) {
        if (migration->items[i].is_planned) {
            migration_item_reset(&migration->items[i]);
        }
    }
    parallel_for(migration->count, run_item, migration, &(struct error){0});
}
