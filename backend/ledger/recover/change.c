#include "backend/ledger/recover/change.h"

#include "backend/ledger/guard/admit.h"
#include "backend/ledger/read.h"
#include "backend/ledger/recover/empty.h"
#include "backend/ledger/states.h"

/* Makes an earlier version current, or for KIND_ADOPT a refused write. */
static enum status make_current(struct ledger *ledger, const struct change_request *request,
                                enum kind kind, int64_t number, struct entry *appended,
                                struct error *err)
{
    SCOPED(server_lock) server_lock = {0};
    SCOPED(entry) source = {0};
    SCOPED_BODY *body = NULL;
    struct version version = version_start(kind, &request->actor, request->reason);
    enum status status = change_begin(&server_lock, ledger, request, kind, err);

    if (status == ST_OK && kind == KIND_ADOPT) {
        status = ledger_refusal(ledger, request->name, number, &source, &body, err);
        version.from_refusal = source.number;
    } else if (status == ST_OK) {
        status = ledger_read(ledger, request->name, number, &source, &body, err);
        version.from_version = source.number;
    }
    return status == ST_OK
               ? change_commit_raised(&server_lock, request->name, version, body, appended, err)
               : status;
}

enum status ledger_rollback(struct ledger *ledger, const struct change_request *request,
                            int64_t version, struct entry *appended, struct error *err)
{
    return make_current(ledger, request, KIND_ROLLBACK, version, appended, err);
}

enum status ledger_adopt(struct ledger *ledger, const struct change_request *request,
                         int64_t refusal, struct entry *appended, struct error *err)
{
    return make_current(ledger, request, KIND_ADOPT, refusal, appended, err);
}

enum status ledger_delete(struct ledger *ledger, const struct change_request *request,
                          enum delete_condition condition, struct entry *appended,
                          struct error *err)
{
    SCOPED(server_lock) server_lock = {0};
    struct version version = version_start(KIND_DELETE, &request->actor, request->reason);
    enum status status = change_begin(&server_lock, ledger, request, KIND_DELETE, err);
    bool is_in_use = state_is_live(&server_lock.head) || head_renamed_to(&server_lock.head) != NULL;

    if (status == ST_OK) {
        status = guard_check_unprotected(ledger, request->name, "deleted", err);
    }
    if (status == ST_OK && condition == DELETE_IF_EMPTY && is_in_use) {
        status =
            ledger_check_empty(ledger, request->name, &server_lock.head, &server_lock.holder, err);
    }
    if (status != ST_OK) {
        return status;
    }
    return is_in_use ? change_commit(&server_lock, request->name, version, NULL, appended, err)
                     : ledger_head(ledger, request->name, appended, err);
}
