#include "backend/runs/settle.h"

#include "backend/auth/tokens.h"
#include "backend/runs/drop.h"
#include "backend/runs/files.h"
#include "backend/runs/logs.h"
#include "backend/runs/queue.h"
#include "backend/runs/run_lock.h"
#include "backend/workspaces/workspaces.h"

enum {
    LOOKS_PER_SILENCE = 4
};

enum status settle_write(struct book *book, json_t *fields, json_t *run, const struct body *body,
                         struct error *err)
{
    enum status status = drop_finish(book, err);

    /* A store that never lets an object be replaced must still run things. The sweep logs it. */
    if (status != ST_OK && status != ST_FAILED) {
        json_decref(fields);
        return status;
    }
    return book_write(book, fields, run, body, err);
}

/* Notes in the run what its job has left. */
static enum status close_job(const struct book *book, json_t *run, struct error *err)
{
    struct log_mark mark;
    json_auto_t *left = NULL;
    enum status status = logs_mark(book, run, &mark, err);

    if (status != ST_OK) {
        return status;
    }
    logs_close(run_job(run, run_phase(run)), &mark);
    if (run_phase(run) == PHASE_PLAN) {
        status = files_of_run(book, run, &left, err);
        json_object_set(run_own(run), "files", left);
    } else {
        status = run_lock_versions(book, run, &left, err);
        json_object_set(run, "versions", left);
    }
    return status;
}

enum status settle_advance(struct book *book, json_t *run, enum run_event event, json_t *fields,
                           struct error *err)
{
    json_auto_t *record = fields;
    enum status status =
        run_is_working(run) && event != ON_CANCEL ? close_job(book, run, err) : ST_OK;

    if (status != ST_OK) {
        return status;
    }
    run_advance(run, event, runs_now_ms(book->runs));
    if (kind_of(record) == KIND_RUN_STEP && (run_waits(run) || !run_is_open(run))) {
        field_put_kind(record, "kind", run_waits(run) ? KIND_RUN_PLANNED : KIND_RUN_END);
        doc_set_text(record, "reason", doc_text(run, "detail", NULL));
    }
    if (!run_is_open(run)) {
        drop_order(record, run, false);
    }
    status = settle_write(book, json_incref(record), run, NULL, err);
    if (status == ST_OK && !run_is_open(run)) {
        struct error ignored;

        if (run_lock_tidy(book, &ignored) == ST_OK) {
            drop_finish(book, &ignored);
        }
    }
    return status;
}

static enum status fail(struct book *book, json_t *run, const char *why, struct error *err)
{
    doc_set_text(run, "detail", why);
    return settle_advance(book, run, ON_FAILURE, record_new(KIND_RUN_STEP, &server_actor, NULL),
                          err);
}

static struct note_key silence_key(const struct book *book, const json_t *run)
{
    return (struct note_key){run_phase_name(run_phase(run)), book->name, run_number(run)};
}

/* Only time that this node has spent watching counts, so that neither a restart, an outage of the
 * store nor another node's clock can be held against an agent. */
static enum status measure_silence(const struct book *book, const json_t *run, int64_t *silent_ms,
                                   struct error *err)
{
    struct runs *runs = book->runs;
    int64_t gap_max_ms = runs->limits.silence_ms / LOOKS_PER_SILENCE + runs->limits.sweep_ms;
    int64_t half_ms = runs->limits.silence_ms / 2;
    struct note earlier;
    struct log_mark mark;
    enum status status = logs_mark(book, run, &mark, err);

    if (status != ST_OK) {
        return status;
    }
    struct note now = {mark.last, clock_steady_ms(runs->clock), 0};
    if (runs_recall(runs, silence_key(book, run), &earlier) && earlier.mark == now.mark) {
        int64_t gap_ms = now.steady_ms - earlier.steady_ms;

        now.total_ms = earlier.total_ms + (gap_ms < gap_max_ms ? gap_ms : gap_max_ms);
        /* A store can serve reads and take no sign of life, so halfway it must take an entry. */
        if (earlier.total_ms < half_ms && now.total_ms >= half_ms) {
            now.total_ms = queue_ring(runs, book->name) ? now.total_ms : 0;
            now.steady_ms = clock_steady_ms(runs->clock);
        }
    }
    runs_note(runs, silence_key(book, run), now);
    *silent_ms = now.total_ms;
    return ST_OK;
}

static enum status check_agent(const struct book *book, const json_t *run, bool *revoked,
                               struct error *err)
{
    SCOPED(caller) agent = {0};
    struct sha256 hash;

    if (!sha256_from_hex(doc_text(run_job(run, run_phase(run)), "token_sha256", ""), &hash)) {
        return ST_OK;
    }
    enum status status = tokens_verify_hash(auth_tokens(book->runs->auth), hash, &agent, err);
    *revoked = status == ST_ABSENT;
    return *revoked || status == ST_DAMAGED ? ST_OK : status;
}

static enum status check_workspace(const struct book *book, const json_t *run,
                                   struct run_facts *facts, struct error *err)
{
    SCOPED(workspace) workspace = {0};
    enum status status = workspaces_get(book->runs->workspaces, book->name, &workspace, err);

    /* Damaged settings may only have lost the mode. */
    facts->workspace_local = status == ST_OK && !workspace.remote && !workspace.doubted;
    facts->workspace_gone = status == ST_OK
                                ? workspace.created_at != doc_number(run_own(run), "workspace", 0)
                                : status == ST_REFUSED && err->cause == CAUSE_NO_WORKSPACE;
    return facts->workspace_gone ? ST_OK : status;
}

static enum status gather(const struct book *book, const json_t *run, struct run_facts *facts,
                          struct buf *loss, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = run_has_lock(run) ? run_lock_keep(book, run, loss, err) : ST_OK;

    /* An apply's lock keeps its workspace from being deleted, and no change of mode stops it. */
    if (status == ST_OK && run_status(run) != STATUS_APPLYING) {
        status = check_workspace(book, run, facts, err);
    }
    if (status == ST_OK && run_is_working(run)) {
        status = check_agent(book, run, &facts->agent_revoked, err);
        if (status == ST_OK) {
            status = measure_silence(book, run, &facts->silent_ms, err);
        }
    } else if (status == ST_OK && run_phase(run) == PHASE_APPLY) {
        status = journal_head(book->runs->journals, versions_of(book->name).text, &head, err);
    }
    facts->version = head.number;
    facts->lock_loss = loss->data;
    facts->now_ms = runs_now_ms(book->runs);
    return status;
}

enum status settle_run(struct book *book, json_t *run, struct error *err)
{
    struct run_facts facts = {0};
    SCOPED(buf) loss = {0};
    SCOPED(buf) why = {0};

    /* A ledger without locks only reads. */
    if (!run_is_open(run) || book->runs->ledger->locks == NULL) {
        return ST_OK;
    }
    enum status status = gather(book, run, &facts, &loss, err);
    if (status != ST_OK) {
        return status;
    }
    struct note_key silence = silence_key(book, run);
    switch (run_judge(run, &facts, &book->runs->limits, &why)) {
    case RUN_OVERDUE:
        doc_set_flag(run_own(run), "overdue", true);
        doc_set_text(run, "detail", why.data);
        return settle_advance(book, run, ON_CANCEL,
                              record_new(KIND_RUN_STEP, &server_actor, why.data), err);
    case RUN_FAILS:
        status = fail(book, run, why.data, err);
        /* A store that takes no entry has taken no sign of life either. */
        if (status != ST_OK && status != ST_EXISTS) {
            runs_note(book->runs, silence, (struct note){.mark = -1});
        }
        return status;
    default:
        return ST_OK;
    }
}

enum status settle_and_find(struct book *book, struct runs *runs, const struct name *name,
                            int64_t number, json_t **run, struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        json_auto_t *found = NULL;

        status = book_fetch(book, runs, name, number, &found, err);
        if (status == ST_OK) {
            status = settle_run(book, found, err);
        }
        if (status == ST_OK) {
            *run = json_incref(found);
        }
    }
    return status;
}

enum status settle_all(struct book *book, struct runs *runs, const struct name *name,
                       struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        status = book_read(book, runs, name, err);

        json_auto_t *open = json_deep_copy(book->open);
        for (size_t i = 0; status == ST_OK && i < json_array_size(open); i++) {
            status = settle_run(book, json_array_get(open, i), err);
        }
    }
    if (status == ST_OK) {
        status = run_lock_tidy(book, err);
    }
    return status == ST_OK ? drop_finish(book, err) : status;
}
