#include "backend/ledger/recover/commit.h"

#include <inttypes.h>
#include <sys/param.h>

#include "backend/ledger/intent.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/write/decide.h"

enum {
    /* A damaged version's serial is unknown. Gaps do no harm, so leap well past what it could be.
     */
    SERIALS_PER_DAMAGED_VERSION = 1000
};

static enum status head_moved(const struct name *name, int64_t seen, struct error *err)
{
    return error_refuse(err, CAUSE_HEAD_MOVED,
                        "the newest version of %s is not version %" PRId64 ", so nothing was "
                        "changed. Look again with: tfledger history %s",
                        name->text, seen, name_as_word(name).text);
}

enum status change_check_expected(const struct change_request *request, const struct entry *head,
                                  struct error *err)
{
    return request->expect == CHANGE_ANY_HEAD || request->expect == head->number
               ? ST_OK
               : head_moved(request->name, request->expect, err);
}

enum status change_begin(struct server_lock *server_lock, struct ledger *ledger,
                         const struct change_request *request, enum kind kind, struct error *err)
{
    enum status status = server_lock_init(server_lock, ledger, request->name, &request->actor,
                                          kind_table[kind].name, err);

    if (status == ST_OK) {
        status = intent_check_finished(ledger, &server_lock->head, err);
    }
    /* Only a delete frees the old name of a renamed state. */
    if (status == ST_OK && kind != KIND_DELETE && head_renamed_to(&server_lock->head) != NULL) {
        status = head_check_open(&server_lock->head, err);
    }
    return status == ST_OK ? change_check_expected(request, &server_lock->head, err) : status;
}

/* -1 if the state never had one. If the head is damaged, `earlier` becomes the newest sound one. */
static enum status find_highest_serial(const struct server_lock *server_lock,
                                       const struct name *name, struct entry *earlier,
                                       int64_t *highest, struct error *err)
{
    const struct entry *sound = &server_lock->head;
    int64_t leap = 0;

    for (; sound->damage != NULL; sound = earlier) {
        int64_t number = sound->number - 1;

        if (server_lock->head.number - number > DAMAGED_RUN_MAX) {
            return error_set(err, ST_DAMAGED,
                             "%s, and none of the %d versions before it is sound, so it may be a "
                             "misnamed object. Nothing was changed. Run: tfledger verify %s",
                             server_lock->head.damage, DAMAGED_RUN_MAX, name_as_word(name).text);
        }
        leap += SERIALS_PER_DAMAGED_VERSION;
        entry_release(earlier);
        enum status status = number == 0
                                 ? ST_OK
                                 : journal_read(server_lock->ledger->journals,
                                                versions_of(name).text, number, earlier, err);
        if (status != ST_OK) {
            return status;
        }
    }
    *highest = version_of(sound).highest_serial + leap;
    return ST_OK;
}

enum status change_commit(const struct server_lock *server_lock, const struct name *name,
                          struct version version, const struct content *content,
                          struct entry *appended, struct error *err)
{
    SCOPED(entry) earlier = {0};
    enum status status =
        find_highest_serial(server_lock, name, &earlier, &version.highest_serial, err);

    if (status != ST_OK) {
        return status;
    }
    if (version.binding.stack == NULL && version.binding.json == NULL) {
        version.binding = version_of(earlier.number > 0 ? &earlier : &server_lock->head).binding;
    }
    version.lock = holder_stamp(&server_lock->holder, server_lock->holder.lock.id);
    if (content != NULL) {
        version.content = content_facts_of(content);
        version.highest_serial = MAX(version.highest_serial, version.content.serial);
    }
    SCOPED(deciding) deciding = {0};
    decide_in_version(server_lock->ledger, name, &server_lock->head, &version, &deciding);

    json_auto_t *fields = version_encode(&version);
    status =
        journal_append(server_lock->ledger->journals, versions_of(name).text, &server_lock->head,
                       fields, content != NULL ? content->body : NULL, appended, err);
    if (status == ST_UNSURE) {
        error_append(err, ". The change may have landed: check with: tfledger history %s",
                     name_as_word(name).text);
    }
    return status == ST_EXISTS ? head_moved(name, server_lock->head.number, err) : status;
}

enum status change_commit_raised(const struct server_lock *server_lock, const struct name *name,
                                 struct version version, struct body *body, struct entry *appended,
                                 struct error *err)
{
    SCOPED(content) content = {0};
    SCOPED(entry) earlier = {0};
    int64_t highest = 0;
    enum status status = content_from_body(body, &content, err);

    if (status == ST_OK) {
        status = find_highest_serial(server_lock, name, &earlier, &highest, err);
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
                                name->text);
        }
        content_set_serial(&content, highest + 1);
    }
    return change_commit(server_lock, name, version, &content, appended, err);
}
