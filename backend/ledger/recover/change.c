#include "backend/ledger/recover/change.h"

#include <inttypes.h>

#include "backend/ledger/content.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/lock/locking.h"
#include "backend/ledger/recover/import.h"
#include "backend/ledger/states.h"

enum {
    /* A damaged version's serial is unknown. Gaps do no harm, so leap well past what it could be.
     */
    SERIALS_PER_DAMAGED_VERSION = 1000
};

static enum status head_moved(const struct change_request *request, int64_t seen, struct error *err)
{
    return error_refuse(err, CAUSE_HEAD_MOVED,
                        "the newest version of %s is not version %" PRId64 ", so nothing was "
                        "changed. Look again with: tfledger history %s",
                        request->name->text, seen, name_as_word(request->name).text);
}

enum status change_begin(struct server_lock *server_lock, struct ledger *ledger,
                         const struct change_request *request, enum kind kind, struct error *err)
{
    enum status status = server_lock_init(server_lock, ledger, request->name, &request->actor,
                                          kind_table[kind].name, err);

    if (status == ST_OK && request->expect != CHANGE_ANY_HEAD &&
        request->expect != server_lock->head.number) {
        return head_moved(request, request->expect, err);
    }
    return status;
}

enum status change_find_highest_serial(const struct server_lock *server_lock,
                                       const struct name *name, int64_t *highest, struct error *err)
{
    SCOPED(entry) earlier = {0};
    const struct entry *sound = &server_lock->head;
    int64_t leap = 0;

    for (; sound->damage != NULL; sound = &earlier) {
        int64_t number = sound->number - 1;

        if (server_lock->head.number - number > DAMAGED_RUN_MAX) {
            return error_set(err, ST_DAMAGED,
                             "%s, and none of the %d versions before it is sound, so it may be a "
                             "misnamed object. Nothing was changed. Run: tfledger verify %s",
                             server_lock->head.damage, DAMAGED_RUN_MAX, name_as_word(name).text);
        }
        leap += SERIALS_PER_DAMAGED_VERSION;
        entry_release(&earlier);
        enum status status = number == 0
                                 ? ST_OK
                                 : journal_read(server_lock->ledger->journals,
                                                versions_of(name).text, number, &earlier, err);
        if (status != ST_OK) {
            return status;
        }
    }
    *highest = doc_number(sound->record, "highest_serial", -1) + leap;
    return ST_OK;
}

/* Only at the head that was read under the lock: if the lock was lost and somebody wrote, it fails.
 */
enum status change_commit(const struct server_lock *server_lock,
                          const struct change_request *request, json_t *fields,
                          const struct body *body, struct entry *appended, struct error *err)
{
    holder_stamp(&server_lock->holder, server_lock->holder.lock.id, fields);

    enum status status =
        journal_append(server_lock->ledger->journals, versions_of(request->name).text,
                       &server_lock->head, fields, body, appended, err);
    if (status == ST_UNSURE) {
        error_append(err, ". The change may have landed: check with: tfledger history %s",
                     name_as_word(request->name).text);
    }
    return status == ST_EXISTS ? head_moved(request, server_lock->head.number, err) : status;
}

enum status change_commit_raised(const struct server_lock *server_lock,
                                 const struct change_request *request, json_t *fields,
                                 struct body *body, struct entry *appended, struct error *err)
{
    SCOPED(content) content = {0};
    int64_t highest = 0;
    enum status status = content_from_body(body, &content, err);

    if (status == ST_OK) {
        status = change_find_highest_serial(server_lock, request->name, &highest, err);
    }
    if (status != ST_OK) {
        return status;
    }
    /* OpenTofu cannot read an encrypted state whose serial was edited. */
    if (!content.summary.encrypted && content.summary.serial <= highest) {
        if (highest >= TFSTATE_SERIAL_MAX) {
            return error_refuse(err, CAUSE_SERIAL_EXHAUSTED,
                                "%s once had the highest possible serial, so none can follow it. "
                                "Save the content with `tfledger show`, delete the state, and push "
                                "the content again",
                                request->name->text);
        }
        content_set_serial(&content, highest + 1);
    }
    content_describe(&content, fields);
    doc_set_number(fields, "highest_serial",
                   content.summary.serial > highest ? content.summary.serial : highest);
    return change_commit(server_lock, request, fields, content.body, appended, err);
}

/* Where restored content comes from. */
struct source {
    enum kind kind;
    const char *member;
    enum status (*read)(struct ledger *ledger, const struct name *name, int64_t number,
                        struct entry *entry, struct body **body, struct error *err);
};

static enum status restore_from(struct ledger *ledger, const struct change_request *request,
                                const struct source *source, int64_t number, struct entry *appended,
                                struct error *err)
{
    SCOPED(server_lock) server_lock = {0};
    SCOPED(entry) entry = {0};
    SCOPED_BODY *body = NULL;
    json_auto_t *fields = record_new(source->kind, &request->actor, request->reason);
    enum status status = change_begin(&server_lock, ledger, request, source->kind, err);

    if (status == ST_OK) {
        status = source->read(ledger, request->name, number, &entry, &body, err);
    }
    if (status != ST_OK) {
        return status;
    }
    doc_set_number(fields, source->member, entry.number);
    return change_commit_raised(&server_lock, request, fields, body, appended, err);
}

enum status ledger_rollback(struct ledger *ledger, const struct change_request *request,
                            int64_t version, struct entry *appended, struct error *err)
{
    static const struct source source = {KIND_ROLLBACK, "from_version", ledger_read};

    return restore_from(ledger, request, &source, version, appended, err);
}

enum status ledger_adopt(struct ledger *ledger, const struct change_request *request,
                         int64_t refusal, struct entry *appended, struct error *err)
{
    static const struct source source = {KIND_ADOPT, "from_refusal", ledger_refusal};

    return restore_from(ledger, request, &source, refusal, appended, err);
}

enum status ledger_amend(struct ledger *ledger, const struct change_request *request,
                         const struct amendment *amendment, struct entry *appended,
                         struct error *err)
{
    SCOPED(server_lock) server_lock = {0};
    struct body *body = NULL;
    json_auto_t *fields = record_new(amendment->kind, &request->actor, request->reason);
    enum status status = change_begin(&server_lock, ledger, request, amendment->kind, err);

    /* It would build on an old version, and make that current. */
    if (status == ST_OK) {
        status = import_check_finished(&server_lock.head, err);
    }
    if (status == ST_OK) {
        status = amendment->make(amendment->self, &server_lock.head, &body, err);
    }
    json_object_update(fields, amendment->notes);
    return status == ST_OK
               ? change_commit_raised(&server_lock, request, fields, body, appended, err)
               : status;
}

enum status ledger_delete(struct ledger *ledger, const struct change_request *request,
                          struct entry *appended, struct error *err)
{
    SCOPED(server_lock) server_lock = {0};
    json_auto_t *fields = record_new(KIND_DELETE, &request->actor, request->reason);
    int64_t highest = 0;
    enum status status = change_begin(&server_lock, ledger, request, KIND_DELETE, err);

    if (status == ST_OK && !state_is_live(&server_lock.head)) {
        return ledger_head(ledger, request->name, appended, err);
    }
    if (status == ST_OK) {
        status = change_find_highest_serial(&server_lock, request->name, &highest, err);
    }
    if (status != ST_OK) {
        return status;
    }
    doc_set_number(fields, "highest_serial", highest);
    return change_commit(&server_lock, request, fields, NULL, appended, err);
}
