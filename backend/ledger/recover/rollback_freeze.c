#include "backend/ledger/recover/rollback_freeze.h"

#include "backend/journal/projection.h"
#include "backend/ledger/guard/change.h"
#include "base/text.h"
#include "base/units.h"

void rollback_freeze_release(struct rollback_freeze *freeze)
{
    safeguards_release(&freeze->safeguards);
    *freeze = (struct rollback_freeze){0};
}

enum status rollback_freeze_find(struct rollback_freeze *freeze, struct ledger *ledger,
                                 const struct rollback_scope *scope, const struct actor *actor,
                                 struct error *err)
{
    rollback_freeze_release(freeze);

    SCOPED_FREE char *command = rollback_scope_command(scope);
    enum status status = safeguards_read(ledger, NULL, &freeze->safeguards, err);
    struct safeguard found = safeguards_find(&freeze->safeguards, KIND_FREEZE, scope->pattern);

    if (text_equals(found.pattern, scope->pattern)) {
        freeze->record = found;
        freeze->is_own = found.rollback != NULL && (text_equals(found.rollback, command) ||
                                                    text_equals(found.by.actor, actor->name));
    }
    return status;
}

/* Another node may not know yet of a freeze that somebody has only just set. */
static void wait_for_other_nodes(struct ledger *ledger, struct safeguard freeze)
{
    const struct clock *clock = ledger_options_of(ledger)->clock;
    int64_t set_ms = 0;

    if (freeze.by.time != NULL && units_parse_time(freeze.by.time, &set_ms) &&
        clock_wall_ms(clock) - set_ms <= PROJECTION_LATELY_MS) {
        clock_sleep_ms(clock, PROJECTION_LATELY_MS + 1);
    }
}

enum status rollback_freeze_set(struct rollback_freeze *freeze, struct ledger *ledger,
                                const struct rollback_scope *scope, const struct actor *actor,
                                struct error *err)
{
    SCOPED_FREE char *command = rollback_scope_command(scope);
    SCOPED_FREE char *reason =
        mem_printf("a rollback is unfinished. If it has stopped, finish it with: %s", command);
    struct name pattern;
    struct safeguard_change change = {.kind = KIND_FREEZE,
                                      .pattern = &pattern,
                                      .actor = *actor,
                                      .reason = reason,
                                      .rollback = command};
    enum status status = name_pattern_parse(scope->pattern, &pattern, err);

    if (status == ST_OK) {
        status = rollback_freeze_find(freeze, ledger, scope, actor, err);
    }
    if (status == ST_OK && freeze->record.json == NULL) {
        status = safeguards_change(ledger, &change, NULL, err);
        if (status == ST_OK || (status == ST_REFUSED && err->cause == CAUSE_LOCKED)) {
            status = rollback_freeze_find(freeze, ledger, scope, actor, err);
        }
    }
    if (status == ST_OK) {
        wait_for_other_nodes(ledger, freeze->record);
    }
    return status;
}

enum status rollback_freeze_end(struct rollback_freeze *freeze, struct ledger *ledger,
                                const struct actor *actor, struct error *err)
{
    struct name pattern;
    struct safeguard_change change = {.kind = KIND_UNFREEZE,
                                      .pattern = &pattern,
                                      .actor = *actor,
                                      .reason = "the rollback is finished",
                                      .id = freeze->record.by.write_id};

    if (!freeze->is_own) {
        return ST_OK;
    }
    enum status status = name_pattern_parse(freeze->record.pattern, &pattern, err);
    if (status == ST_OK) {
        status = safeguards_change(ledger, &change, NULL, err);
    }
    if (status == ST_OK) {
        rollback_freeze_release(freeze);
    }
    /* Somebody has ended it meanwhile, and set one of their own. */
    if (status == ST_REFUSED && err->cause == CAUSE_WRONG_LOCK) {
        struct rollback_scope same_pattern = {.pattern = pattern.text};

        return rollback_freeze_find(freeze, ledger, &same_pattern, actor, err);
    }
    return status;
}
