#include "backend/runs/run_lock.h"

#include "backend/ledger/lock/locking.h"
#include "backend/runs/ids.h"
#include "base/text.h"

enum {
    VERSIONS_MAX = 10000,
    RENEWALS_PER_EXPIRY = 4,
};

void run_lock_identify(const struct name *name, int64_t number, struct caller *caller)
{
    caller_set_name(caller, CALLER_RUN, number_key(number).text);
    text_copy(caller->run, sizeof(caller->run), cloud_id_of("run", number, name).text);
    caller->fingerprint = sha256_to_hex(sha256_of(span_of(caller->run)));
}

static struct lock_request request_of(const struct name *name, const struct caller *run)
{
    return (struct lock_request){
        .name = name,
        .actor = {.name = run->actor, .fingerprint = run->fingerprint.text},
        .kind = HOLDER_CLIENT,
        .claims = {run->run, "run", "", "", TFLEDGER_VERSION, "", ""},
    };
}

/* A client can choose any ID, but not its actor. */
static bool is_held_by(const struct holder *holder, const struct caller *run)
{
    return holder_is_proved_by(
        holder, (struct lock_proof){.id = run->run, .fingerprint = run->fingerprint.text});
}

static enum status take(const struct book *book, const struct lock_request *request,
                        const struct caller *run, int64_t *base, struct error *err)
{
    SCOPED(holder) holder = {0};
    enum status status = ledger_lock(book->runs->ledger, request, &holder, err);

    if ((status == ST_REFUSED && (err->cause == CAUSE_LOCKED || err->cause == CAUSE_IMPORTING)) ||
        (status == ST_OK && !is_held_by(&holder, run))) {
        return error_set(err, ST_LOCKED, "%s is locked", book->name->text);
    }
    *base = holder.lock.base;
    return status;
}

enum status run_lock_take(const struct book *book, json_t *run, int64_t *base, struct error *err)
{
    SCOPED(entry) event = {0};
    struct caller self = {0};

    run_lock_identify(book->name, run_number(run), &self);

    struct lock_request request = request_of(book->name, &self);
    enum status status =
        journal_head(book->runs->journals, events_of(book->name).text, &event, err);
    if (status == ST_OK) {
        status = take(book, &request, &self, base, err);
    }
    if (status == ST_OK) {
        doc_set_number(run_own(run), "locked_after_event", event.number);
    }
    return status;
}

static bool is_written_by(const json_t *version, const struct caller *run)
{
    return text_equals(doc_text(json_object_get(version, "lock"), "id", NULL), run->run);
}

/* No lock is broken without an event, so one that is gone without any was forgotten. */
static enum status find_breaking(const struct book *book, const json_t *run,
                                 const struct caller *self, struct buf *loss, struct error *err)
{
    struct journal_name events = events_of(book->name);
    SCOPED(entry) head = {0};
    enum status status = journal_head(book->runs->journals, events.text, &head, err);

    for (int64_t at = doc_number(run_own(run), "locked_after_event", 0) + 1;
         status == ST_OK && at <= head.number && loss->len == 0; at++) {
        json_auto_t *event = NULL;

        status = records_read(book->runs, events.text, at, &event, err);
        if (status == ST_DAMAGED) {
            buf_add_text(loss, "its lock is gone, and a damaged event may have forced it");
            return ST_OK;
        }
        if ((kind_of(event) == KIND_FORCE_UNLOCK || kind_of(event) == KIND_TAKEOVER) &&
            text_equals(doc_text(json_object_get(event, "holder"), "id", NULL), self->run)) {
            buf_printf(loss, "%s broke its lock", doc_text(event, "actor", "somebody"));
        }
    }
    return status;
}

struct retaking {
    const struct book *book;
    const struct caller *self;
    int64_t base;
    bool overtaken;
};

/* Asked between reading the head and making it the base, which must be nobody else's version. */
static bool is_still_ours(void *self)
{
    struct retaking *retaking = self;
    const struct book *book = retaking->book;
    SCOPED(entry) head = {0};
    struct error ignored;

    if (journal_head(book->runs->journals, versions_of(book->name).text, &head, &ignored) !=
        ST_OK) {
        return false;
    }
    retaking->overtaken =
        head.number != retaking->base && !is_written_by(head.record, retaking->self);
    return !retaking->overtaken;
}

static enum status retake(const struct book *book, const json_t *run, const struct caller *self,
                          struct buf *loss, struct error *err)
{
    struct retaking retaking = {book, self, doc_number(run_own(run), "base", 0), false};
    struct lock_request request = request_of(book->name, self);
    int64_t base = 0;

    request.is_awaited = is_still_ours;
    request.self = &retaking;

    enum status status = take(book, &request, self, &base, err);
    if (status == ST_LOCKED || retaking.overtaken) {
        buf_add_text(loss, "the lock service lost its lock, and somebody else came between");
        return ST_OK;
    }
    return status == ST_OK ? ST_OK : error_wrap(err, status, "take a run's lost lock again");
}

enum status run_lock_keep(const struct book *book, const json_t *run, struct buf *loss,
                          struct error *err)
{
    struct ledger *ledger = book->runs->ledger;
    int64_t expiry_ms = ledger->options.lock_expiry_ms;
    SCOPED(holder) holder = {0};
    struct caller self = {0};
    enum status status = ledger_holder(ledger, book->name, &holder, err);

    if (status != ST_OK) {
        return status;
    }
    run_lock_identify(book->name, run_number(run), &self);
    if (!is_held_by(&holder, &self) || holder.lock.base == LOCK_NO_BASE) {
        /* It is also gone if the run has ended since the book was read. */
        status = book_confirm(book, err);
        if (status == ST_OK) {
            status = find_breaking(book, run, &self, loss, err);
        }
        return status != ST_OK || loss->len > 0 ? status : retake(book, run, &self, loss, err);
    }
    if (expiry_ms > 0 && holder.lock.idle_ms >= expiry_ms / RENEWALS_PER_EXPIRY) {
        status = locks_renew(ledger->locks, (struct lock_key){book->name->text, self.run}, 0, err);
    }
    return status == ST_ABSENT ? ST_OK : status;
}

/* Should a claim be committed after all, its run finds the lock forgotten, and takes it again. */
static bool is_left_over(const struct book *book, int64_t number, const struct holder *holder)
{
    for (size_t i = 0; i < json_array_size(book->open); i++) {
        const json_t *run = json_array_get(book->open, i);

        if (run_number(run) == number) {
            return !run_has_lock(run) && holder->lock.age_ms >= book->runs->limits.silence_ms;
        }
    }
    return number <= book_count(book);
}

enum status run_lock_tidy(const struct book *book, struct error *err)
{
    SCOPED(holder) holder = {0};
    struct caller self = {0};
    struct name name;
    struct error not_a_run;
    int64_t number = 0;
    enum status status = ledger_holder(book->runs->ledger, book->name, &holder, err);

    if (status != ST_OK ||
        cloud_id_parse(holder.lock.id, "run", &number, &name, &not_a_run) != ST_OK) {
        return status;
    }
    run_lock_identify(book->name, number, &self);
    if (is_held_by(&holder, &self) && is_left_over(book, number, &holder)) {
        status =
            locks_release(book->runs->ledger->locks, (struct lock_key){book->name->text, self.run},
                          LOCK_RELEASE_ALWAYS, err);
    }
    return status == ST_ABSENT || status == ST_LOCKED ? ST_OK : status;
}

/* The base fences, so they follow it without a gap. */
enum status run_lock_versions(const struct book *book, const json_t *run, json_t **versions,
                              struct error *err)
{
    struct journal_name journal = versions_of(book->name);
    json_auto_t *found = json_array();
    SCOPED(entry) head = {0};
    struct caller self = {0};
    enum status status = journal_head(book->runs->journals, journal.text, &head, err);

    run_lock_identify(book->name, run_number(run), &self);
    for (int64_t at = doc_number(run_own(run), "base", 0) + 1;
         status == ST_OK && at <= head.number && json_array_size(found) < VERSIONS_MAX; at++) {
        json_auto_t *version = NULL;

        status = records_read(book->runs, journal.text, at, &version, err);
        if (!is_written_by(version, &self)) {
            break;
        }
        json_array_append_new(found, json_integer(at));
    }
    *versions = json_incref(found);
    return status == ST_DAMAGED ? ST_OK : status;
}
