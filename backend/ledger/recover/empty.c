#include "backend/ledger/recover/empty.h"

#include <inttypes.h>

#include "backend/ledger/guard/admit.h"
#include "backend/ledger/records/version.h"
#include "backend/ledger/side.h"
#include "backend/ledger/states.h"
#include "backend/ledger/write/waiting.h"

static enum status refuse_for_content(const struct name *name, int64_t count, const char *what,
                                      struct error *err)
{
    return error_refuse(err, CAUSE_NOT_EMPTY, "%s still has %" PRId64 " %s%s", name->text, count,
                        what, count == 1 ? "" : "s");
}

static enum status refuse_as_unreadable(const struct name *name, const char *why, struct error *err)
{
    return error_refuse(err, CAUSE_OPAQUE, "this server cannot see whether %s is empty, since %s",
                        name->text, why);
}

static enum status check_content(struct ledger *ledger, const struct name *name,
                                 const struct entry *head, struct error *err)
{
    struct version version = version_of(head);
    SCOPED(side) side = {.ref.number = head->number};

    if (head->damage != NULL || version.importing || version.content.resources < 0) {
        return refuse_as_unreadable(name,
                                    head->damage != NULL        ? "it is damaged"
                                    : version.importing         ? "it is half-imported"
                                    : version.content.encrypted ? "OpenTofu encrypted it"
                                                                : "its format is unknown",
                                    err);
    }
    if (version.content.resources > 0) {
        return refuse_for_content(name, version.content.resources, "resource", err);
    }
    enum status status = side_read(&side, ledger, name, err);
    if (status == ST_OK) {
        status = side_split(&side, err);
    }
    if (status != ST_OK) {
        return status == ST_DAMAGED ? refuse_as_unreadable(name, "it is damaged", err) : status;
    }
    if (side.inventory.output_count > 0) {
        return refuse_for_content(name, (int64_t)side.inventory.output_count, "output", err);
    }
    return side.inventory.count > 0
               ? refuse_for_content(name, (int64_t)side.inventory.count, "data source", err)
               : ST_OK;
}

enum status ledger_check_empty(struct ledger *ledger, const struct name *name,
                               const struct entry *head, const struct holder *holder,
                               struct error *err)
{
    int64_t waiting = 0;

    if (head_renamed_to(head) != NULL) {
        return error_refuse(
            err, CAUSE_RENAMED,
            "%s was renamed to %s, and stops stale branches from creating everything again. To "
            "free the name all the same, run: tfledger delete %s --force",
            name->text, head_renamed_to(head), name_as_word(name).text);
    }
    if (holder_exists(holder) && !holder_is(holder, HOLDER_SERVER)) {
        return error_refuse(err, CAUSE_LOCKED, "%s is locked by %s", name->text,
                            holder->notes.by.actor);
    }
    enum status status = guard_check_freeze(ledger, name, NULL, err);
    if (status == ST_OK && state_is_live(head)) {
        status = check_content(ledger, name, head, err);
    }
    if (status == ST_OK) {
        status = ledger_count_waiting(ledger, name, head, &waiting, err);
    }
    if (status == ST_OK && waiting > 0) {
        return error_refuse(err, CAUSE_NOT_EMPTY,
                            "%s has a refused write that waits for a decision, which `tfledger why "
                            "%s` shows",
                            name->text, name_as_word(name).text);
    }
    return status;
}
