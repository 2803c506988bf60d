#include "backend/ledger/lock/locking.h"

#include "backend/ledger/internal.h"
#include "backend/ledger/lock/takeover.h"
#include "backend/ledger/records/event.h"
#include "base/budget.h"
#include "base/digest.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "lockd/lease.h"

enum {
    /* Beyond the wait for the store, a lock has this long to get its base. */
    BASE_GRACE_MS = 5000,
    LEASE_MS = 15000,
    /* They go into the record of each write under the lock, and of its forced unlock. */
    NOTES_MAX_BYTES = 256 * 1024,
};

enum status lock_id_check(const char *id, struct error *err)
{
    struct span text = span_of(id);

    if (text.len == 0 || text.len > LOCK_ID_MAX_BYTES || !text_is_plain(text)) {
        return error_refuse(err, CAUSE_MALFORMED,
                            "a lock's ID must be 1 to %d bytes of UTF-8 without control "
                            "characters. Send an ID such as a UUID",
                            LOCK_ID_MAX_BYTES);
    }
    return ST_OK;
}

static struct lock_key key_of(const struct holder *holder)
{
    return (struct lock_key){holder->lock.name, holder->lock.id};
}

static enum status refuse_for(const struct holder *holder, enum cause cause,
                              const struct name *name, struct error *err)
{
    SCOPED(buf) held = {0};

    holder_explain(holder, &held);
    return error_refuse(err, cause,
                        "%s. Wait for it; or, if it is abandoned, run: tfledger unlock %s",
                        buf_text(&held), name_as_word(name).text);
}

struct lock_event {
    enum kind kind;
    const struct actor *actor;
    const char *reason;
    const struct holder *holder;
};

static enum status draft_lock_event(void *self, const struct entry *newest,
                                    struct journal_draft *draft, struct error *err)
{
    const struct lock_event *what = self;
    json_auto_t *holder = holder_describe(what->holder);
    struct event earlier = event_of(newest);
    struct event event = event_start(what->kind, what->actor, what->reason);

    (void)err;
    event.holder = lock_view_decode(holder);
    /* A retry, or a caller who raced us to the same lock, may have said it already. */
    if (earlier.kind != event.kind || !text_equals(earlier.holder.id, event.holder.id) ||
        !text_equals(earlier.holder.time, event.holder.time)) {
        draft->fields = event_encode(&event);
    }
    return ST_OK;
}

static enum status record_lock_event(struct ledger *ledger, const struct name *name,
                                     struct lock_event *event, struct error *err)
{
    enum status status =
        journal_update(ledger->journals, events_of(name).text, draft_lock_event, event, NULL, err);

    return status == ST_OK ? ST_OK
                           : error_wrap(err, status, "record the %s", kind_table[event->kind].name);
}

/* Succeeds once that lock is gone, whoever removed it. */
static enum status give_back(struct ledger *ledger, const struct holder *holder,
                             enum lock_release when, struct error *err)
{
    enum status status = locks_release(ledger->locks, key_of(holder), when, err);

    return status == ST_ABSENT || status == ST_LOCKED ? ST_OK : status;
}

/* The record comes first, so that no lock is ever broken without one. */
static enum status break_lock(struct ledger *ledger, const struct name *name,
                              struct lock_event *event, struct error *err)
{
    enum status status = record_lock_event(ledger, name, event, err);

    return status == ST_OK ? give_back(ledger, event->holder, LOCK_RELEASE_ALWAYS, err) : status;
}

static void add_notes(const struct lock_request *request, struct buf *out)
{
    const struct lock_claims *claims = &request->claims;
    json_auto_t *notes = lock_notes_encode(&(struct lock_notes){
        .kind = request->kind,
        .by = authorship_of(&request->actor, NULL),
        .fingerprint = request->actor.fingerprint,
        .voucher = request->actor.jwt_mac,
        .operation = claims->operation,
        .who = claims->who,
        .info = claims->info,
        .client_version = claims->client_version,
        .created = claims->created,
        .path = claims->path,
        .by_identity = request->by_identity,
    });

    doc_dump(notes, out);
}

/* Makes a call that reports a lock, and reads the witness of the state's versions with it. */
static enum status call_for_holder(struct ledger *ledger, const struct name *name,
                                   struct locks_call call, struct holder *holder, struct error *err)
{
    struct witness_slot witness = journal_witness_slot(ledger->journals, versions_of(name).text);
    SCOPED(lock) lock = {0};

    call.key.name = name->text;
    call.holder = &lock;
    call.witness = &witness;

    enum status status = ledger->locks == NULL ? ST_ABSENT : locks_call(ledger->locks, &call, err);
    if (status == ST_OK || status == ST_LOCKED || status == ST_ABSENT) {
        holder_set(holder, &lock);
        holder->witness = witness;
    }
    return status;
}

static enum status take_once(struct ledger *ledger, const struct lock_request *request,
                             int64_t ttl_ms, struct holder *holder, struct error *err)
{
    SCOPED(buf) notes = {0};

    add_notes(request, &notes);
    if (notes.len > NOTES_MAX_BYTES) {
        return error_refuse(
            err, CAUSE_TOO_LARGE,
            "what the lock says of its holder is over 256 KiB. Shorten its Who and Info");
    }
    struct locks_call call = {LOCK_TAKE, .key.id = request->claims.id, .info = buf_text(&notes),
                              .ttl_ms = ttl_ms};
    enum status status = call_for_holder(ledger, request->name, call, holder, err);
    if (status != ST_OK && status != ST_LOCKED) {
        return error_wrap(err, status, "take the lock");
    }
    /* Anybody can read a hold's ID, and must not pass for its holder with it. */
    return holder_is(holder, request->kind) ? status : ST_LOCKED;
}

/* ST_LOCKED: `holder` is the one in the way. */
static enum status take(struct ledger *ledger, const struct lock_request *request, int64_t ttl_ms,
                        struct holder *holder, struct error *err)
{
    enum status status = take_once(ledger, request, ttl_ms, holder, err);
    SCOPED_FREE char *reason = status == ST_LOCKED ? takeover_reason(ledger, holder) : NULL;

    if (reason == NULL) {
        return status;
    }
    struct lock_event takeover = {KIND_TAKEOVER, &request->actor, reason, holder};
    status = break_lock(ledger, request->name, &takeover, err);
    return status == ST_OK ? take_once(ledger, request, ttl_ms, holder, err) : status;
}

/* Also proves that the lock was still held when `head` had been read. */
static enum status set_base(struct ledger *ledger, struct holder *holder, const struct entry *head,
                            int64_t ttl_ms, struct error *err)
{
    SCOPED(lock) lock = {0};
    enum status status =
        locks_set_base(ledger->locks, key_of(holder), head->number, ttl_ms, &lock, err);

    if (status == ST_ABSENT) {
        return error_set(err, ST_UNAVAILABLE,
                         "the lock was lost while it was being taken. Nothing changed: try again");
    }
    if (status != ST_OK) {
        return error_wrap(err, status, "confirm the lock");
    }
    holder_set(holder, &lock);
    return ST_OK;
}

/* Reading a state takes less memory than saving it, and by then the infrastructure has changed. */
static enum status check_fits_memory(struct ledger *ledger, const struct name *name,
                                     const struct entry *head, struct error *err)
{
    size_t most = budget_largest_buffer();
    int64_t size = entry_fields_decode(head->record).size;

    if (size < 0 || (size_t)size <= most) {
        return ST_OK;
    }
    SCOPED_FREE char *key = entry_key(versions_of(name).text, head->number);
    SCOPED(store_object) beyond = {0};
    enum status status = store_get(journals_store(ledger->journals), key,
                                   (struct store_range){most, 1}, &beyond, err);

    if (status == ST_OK && beyond.bytes.len > 0) {
        return error_refuse(err, CAUSE_TOO_LARGE,
                            "%s is over %s when compressed, so this node may lack the memory to "
                            "save it. Give the node more memory, or raise memory_limit",
                            name->text, units_size((int64_t)most).text);
    }
    return status == ST_UNAVAILABLE ? status : ST_OK;
}

static enum status establish(struct ledger *ledger, const struct lock_request *request,
                             struct holder *holder, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head_witnessed(ledger->journals, versions_of(request->name).text,
                                                &holder->witness, &head, err);

    if (status == ST_OK) {
        status = journals_check_key(ledger->journals, err);
    }
    if (status == ST_OK && holder_is(holder, HOLDER_CLIENT)) {
        status = check_fits_memory(ledger, request->name, &head, err);
    }
    /* A client that gave up on this request may have got its lock from a retry, read the state and
     * lost the lock since. A base from now would let it overwrite what it never read. */
    if (status == ST_OK && request->is_awaited != NULL && !request->is_awaited(request->self)) {
        status = error_set(err, ST_UNAVAILABLE, "the client left before it had the lock");
    }
    if (status == ST_OK && holder_is(holder, HOLDER_CLIENT)) {
        status = import_check_finished(&head, err);
    }
    if (status == ST_OK && holder_is(holder, HOLDER_HOLD)) {
        struct lock_event hold = {KIND_HOLD, &request->actor, request->claims.info, holder};

        status = record_lock_event(ledger, request->name, &hold, err);
    }
    if (status != ST_OK) {
        struct error ignored; /* It lapses anyway. */

        give_back(ledger, holder, LOCK_RELEASE_WITHOUT_BASE, &ignored);
        return status;
    }
    return set_base(ledger, holder, &head, 0, err);
}

static enum status lock_with_id(struct ledger *ledger, const struct lock_request *request,
                                struct holder *holder, struct error *err)
{
    enum status status = lock_id_check(request->claims.id, err);

    if (status == ST_OK) {
        status = take(ledger, request, ledger->options.wait_ms + BASE_GRACE_MS, holder, err);
    }
    if (status == ST_LOCKED) {
        return refuse_for(holder, CAUSE_LOCKED, request->name, err);
    }
    if (status == ST_OK && holder->lock.base == LOCK_NO_BASE) {
        status = establish(ledger, request, holder, err);
    }
    return status;
}

/* A client session's is the same each time, so that its resend finds the lock its own. */
static void make_lock_id(const struct actor *actor, char id[RANDOM_ID_SIZE])
{
    if (actor->client_session == NULL) {
        random_id(id);
        return;
    }
    SCOPED_FREE char *owner =
        mem_printf("%s %s %s", actor->client_session,
                   actor->fingerprint == NULL ? "" : actor->fingerprint, actor->name);

    text_copy(id, RANDOM_ID_SIZE, sha256_to_hex(sha256_of(span_of(owner))).text);
}

enum status ledger_lock(struct ledger *ledger, const struct lock_request *request,
                        struct holder *holder, struct error *err)
{
    if (!request->by_identity) {
        return lock_with_id(ledger, request, holder, err);
    }
    struct lock_request named = *request;
    char id[RANDOM_ID_SIZE];

    make_lock_id(&request->actor, id);
    named.claims.id = id;

    enum status status = lock_with_id(ledger, &named, holder, err);
    if (status == ST_REFUSED && err->cause == CAUSE_LOCKED &&
        request->actor.client_session == NULL &&
        holder_is_proved_by(holder, lock_proof_by_identity(&request->actor))) {
        error_append(err, ". This same credential took it. If the answer to that was lost, no "
                          "client will release it");
    }
    if (status != ST_OK && status != ST_REFUSED && request->actor.client_session == NULL) {
        struct error ignored;

        /* It may have been granted, and would stand in the way of the client's own retry. */
        locks_release(ledger->options.locks, (struct lock_key){request->name->text, id},
                      LOCK_RELEASE_ALWAYS, &ignored);
    }
    return status;
}

static enum status check_reach(const struct unlock_request *request, const struct holder *holder,
                               struct error *err)
{
    bool is_clients = holder_is(holder, HOLDER_CLIENT);
    struct lock_proof same_actor = {.actor = request->actor.name,
                                    .fingerprint = request->proof.fingerprint};
    SCOPED(buf) held = {0};

    if (holder_is_proved_by(holder, same_actor) ||
        request->reach >= (is_clients ? UNLOCK_CLIENTS : UNLOCK_ANY)) {
        return ST_OK;
    }
    holder_explain(holder, &held);
    return error_refuse(err, CAUSE_FORBIDDEN,
                        "%s. Wait for it, or ask somebody with the role %s to release it",
                        buf_text(&held), is_clients ? "write" : "admin");
}

enum status ledger_unlock(struct ledger *ledger, const struct unlock_request *request,
                          struct holder *holder, struct error *err)
{
    if (request->id == NULL && request->reach == UNLOCK_OWN) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "an unlock without the lock's ID is forced, which needs the role "
                            "write. Send the ID of your own lock, or ask somebody with that role");
    }
    /* The lock is read first, so that no lock driver need repeat the rule of who may unlock. */
    enum status status = ledger_holder(ledger, request->name, holder, err);
    if (status != ST_OK || !holder_exists(holder)) {
        return status;
    }
    if (request->id != NULL && !text_equals(request->id, holder->lock.id)) {
        status = refuse_for(holder, CAUSE_WRONG_LOCK, request->name, err);
        return error_wrap(err, status, "that is not the lock that is held");
    }
    if (holder_is_proved_by(holder, request->proof)) {
        return give_back(ledger, holder, LOCK_RELEASE_ALWAYS, err);
    }
    if (request->reach == UNLOCK_NO_FORCE) {
        return refuse_for(holder, CAUSE_WRONG_LOCK, request->name, err);
    }
    struct lock_event forced = {KIND_FORCE_UNLOCK, &request->actor, request->reason, holder};
    status = check_reach(request, holder, err);
    return status == ST_OK ? break_lock(ledger, request->name, &forced, err) : status;
}

enum status ledger_holder(struct ledger *ledger, const struct name *name, struct holder *holder,
                          struct error *err)
{
    enum status status =
        call_for_holder(ledger, name, (struct locks_call){.verb = LOCK_GET}, holder, err);

    return status == ST_OK || status == ST_ABSENT ? ST_OK
                                                  : error_wrap(err, status, "read the lock");
}

enum status ledger_locks(struct ledger *ledger, bool wait, json_t **locks, struct error *err)
{
    SCOPED(lock_list) list = {0};

    if (ledger->locks != NULL) {
        enum status status = locks_list(wait ? ledger->locks : ledger->options.locks, &list, err);

        if (status != ST_OK) {
            return error_wrap(err, status, "list the locks");
        }
    }
    *locks = json_array();
    for (size_t i = 0; i < list.count; i++) {
        SCOPED(holder) holder = {0};

        if (!span_starts_with(span_of(list.items[i].name), LOCK_INTERNAL_PREFIX)) {
            holder_set(&holder, &list.items[i]);
            json_array_append_new(*locks, holder_describe(&holder));
        }
    }
    return ST_OK;
}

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

    add_notes(request, &notes);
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
    server_lock->lease = lease_new(ledger->options.locks, key_of(&server_lock->inner), LEASE_MS);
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
    enum status status = take(ledger, &request, LEASE_MS, &server_lock->holder, err);
    if (status == ST_OK) {
        server_lock->lease =
            lease_new(ledger->options.locks, key_of(&server_lock->holder), LEASE_MS);
    } else if (status == ST_LOCKED) {
        const struct holder *holder = &server_lock->holder;

        status = holder_is(holder, HOLDER_HOLD) && holder->lock.base != LOCK_NO_BASE
                     ? take_inner(server_lock, &request, err)
                     : refuse_for(holder, CAUSE_LOCKED, name, err);
    }
    if (status != ST_OK) {
        return status;
    }
    status = journal_head(ledger->journals, versions_of(name).text, &server_lock->head, err);
    return status == ST_OK
               ? set_base(ledger, &server_lock->holder, &server_lock->head, LEASE_MS, err)
               : status;
}

void server_lock_release(struct server_lock *server_lock)
{
    if (server_lock->lease != NULL) {
        struct error ignored; /* It lapses anyway. */

        lease_free(server_lock->lease);
        give_back(server_lock->ledger,
                  holder_exists(&server_lock->inner) ? &server_lock->inner : &server_lock->holder,
                  LOCK_RELEASE_ALWAYS, &ignored);
    }
    holder_release(&server_lock->holder);
    holder_release(&server_lock->inner);
    entry_release(&server_lock->head);
    *server_lock = (struct server_lock){0};
}
