/* The server's own lock, for one change. */
#include "backend/ledger/lock/internal.h"
#include "base/digest.h"
#include "base/random.h"
#include "lockd/lease.h"

enum {
    LEASE_MS = 15000
};

/* A hold lets the server's changes in, and they must still come one at a time. The state's name may
 * have the greatest length already, so the second lock is named by its digest. */
static enum status take_inner(struct server_lock *server_lock, const struct lock_request *request,
                              struct error *err)
{
    struct ledger *ledger = server_lock->ledger;
    SCOPED_FREE char *inner_name = mem_printf(
        LOCK_INTERNAL_PREFIX "%s", sha256_to_hex(sha256_of(span_of(request->name->text))).text);
    struct lock_key key = {inner_name, request->claims.id};
    SCOPED(buf) notes = {0};
    SCOPED(lock) lock = {0};

    lock_add_notes(request, &notes);
    enum status status = locks_take(ledger->locks, key, buf_text(&notes), LEASE_MS, &lock, err);
    if (status == ST_LOCKED) {
        return error_refuse(err, CAUSE_LOCKED,
                            "another command is changing %s under its hold. Try again once that "
                            "has ended",
                            request->name->text);
    }
    if (status != ST_OK) {
        return error_wrap(err, status, "take the lock");
    }
    holder_set(&server_lock->inner, &lock);
    server_lock->lease =
        lease_new(ledger->options.locks, holder_key(&server_lock->inner), LEASE_MS);
    return ST_OK;
}

enum status server_lock_init(struct server_lock *server_lock, struct ledger *ledger,
                             const struct name *name, const struct actor *actor,
                             const char *operation, struct error *err)
{
    char id[RANDOM_ID_SIZE];
    struct lock_request request = {
        .name = name,
        .actor = *actor,
        .kind = HOLDER_SERVER,
        .claims = {id, operation, "", "", TFLEDGER_VERSION, "", ""},
    };

    *server_lock = (struct server_lock){.ledger = ledger};
    random_id(id);
    enum status status = lock_acquire(ledger, &request, LEASE_MS, &server_lock->holder, err);
    if (status == ST_OK) {
        server_lock->lease =
            lease_new(ledger->options.locks, holder_key(&server_lock->holder), LEASE_MS);
    } else if (status == ST_LOCKED) {
        const struct holder *holder = &server_lock->holder;

        status = holder_is(holder, HOLDER_HOLD) && holder->lock.base != LOCK_NO_BASE
                     ? take_inner(server_lock, &request, err)
                     : holder_refuse(holder, CAUSE_LOCKED, name, err);
    }
    if (status != ST_OK) {
        return status;
    }
    status = journal_head(ledger->journals, versions_of(name).text, &server_lock->head, err);
    return status == ST_OK
               ? lock_set_base(ledger, &server_lock->holder, &server_lock->head, LEASE_MS, err)
               : status;
}

void server_lock_release(struct server_lock *server_lock)
{
    if (server_lock->lease != NULL) {
        struct error ignored; /* It lapses anyway. */

        lease_free(server_lock->lease);
        holder_give_back(server_lock->ledger,
                         holder_exists(&server_lock->inner) ? &server_lock->inner
                                                            : &server_lock->holder,
                         LOCK_RELEASE_ALWAYS, &ignored);
    }
    holder_release(&server_lock->holder);
    holder_release(&server_lock->inner);
    entry_release(&server_lock->head);
    *server_lock = (struct server_lock){0};
}
