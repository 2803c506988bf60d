/* The steps that every change by the server shares. */
#pragma once

#include "backend/ledger/content.h"
#include "backend/ledger/lock/locking.h"

enum {
    CHANGE_ANY_HEAD = -1
};

struct change_request {
    const struct name *name;
    struct actor actor;
    const char *reason; /* May be NULL. */
    int64_t expect;     /* The head's number as the caller saw it, or CHANGE_ANY_HEAD. */
};

/* ST_REFUSED: CAUSE_HEAD_MOVED. */
enum status change_check_expected(const struct change_request *request, const struct entry *head,
                                  struct error *err);

/* Takes the server's lock, and checks `expect`. ST_REFUSED: also CAUSE_UNFINISHED or CAUSE_RENAMED.
 */
enum status change_begin(struct server_lock *server_lock, struct ledger *ledger,
                         const struct change_request *request, enum kind kind, struct error *err);

/* Commits `version` with `content`, or with NULL as a delete; and sets its lock, what it says of
 * the content, its highest serial, and the binding unless it has one. Only at the head that was
 * read under the lock: if the lock was lost and somebody wrote, it is refused with
 * CAUSE_HEAD_MOVED. */
enum status change_commit(const struct server_lock *server_lock, const struct name *name,
                          struct version version, const struct content *content,
                          struct entry *appended, struct error *err);

/* The same, after giving `body` a serial above every earlier one, unless OpenTofu encrypted it. */
enum status change_commit_raised(const struct server_lock *server_lock, const struct name *name,
                                 struct version version, struct body *body, struct entry *appended,
                                 struct error *err);
