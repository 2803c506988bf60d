#include "backend/runs/secrets.h"

#include <string.h>

#include "backend/auth/tokens.h"
#include "backend/runs/ids.h"
#include "backend/runs/run_lock.h"
#include "backend/runs/settle.h"
#include "base/text.h"

enum {
    AFTER_END_MS = 60 * 60 * 1000,
    /* An agent that was cut off may come back with the only record of what it changed. */
    LATE_WRITE_MS = 7 * 24 * 60 * 60 * 1000,
};

void secrets_add_token(struct buf *out, const char *job_id, const char *claim)
{
    tokens_add_derived_secret(out, span_of(claim), span_of(job_id));
    buf_printf(out, RUN_TOKEN_MARK "%s", job_id);
}

static bool has_lapsed(const struct runs *runs, const json_t *run, int64_t after_end_ms)
{
    return !run_is_open(run) &&
           runs_now_ms(runs) - doc_number(run_own(run), "since_ms", 0) >= after_end_ms;
}

static enum status derive_log_secret(struct runs *runs, const struct name *name, int64_t number,
                                     enum run_phase phase, struct run_secret *secret, bool *lapsed,
                                     struct error *err)
{
    SCOPED(book) book = {0};
    SCOPED(buf) text = {0};
    json_auto_t *run = NULL;
    json_auto_t *start = NULL;
    enum status status = book_fetch(&book, runs, name, number, &run, err);

    if (status == ST_OK) {
        status = records_read_document(runs, runs_of(name).text,
                                       doc_number(run_own(run), "start", 0), &start, err);
    }
    if (status == ST_OK) {
        tokens_add_derived_secret(&text, span_of(doc_text(start, "key", "")),
                                  span_of(run_phase_name(phase)));
        text_copy(secret->text, sizeof(secret->text), text.data);
        *lapsed = has_lapsed(runs, run, AFTER_END_MS);
    }
    return status;
}

enum status runs_log_secret(struct runs *runs, const struct name *name, int64_t number,
                            enum run_phase phase, struct run_secret *secret, struct error *err)
{
    bool lapsed = false;

    return derive_log_secret(runs, name, number, phase, secret, &lapsed, err);
}

enum status runs_check_log_secret(struct runs *runs, const struct name *name, int64_t number,
                                  enum run_phase phase, const char *secret, struct error *err)
{
    struct run_secret expected = {""};
    bool lapsed = true;
    enum status status = derive_log_secret(runs, name, number, phase, &expected, &lapsed, err);

    if (status != ST_OK && (status != ST_REFUSED || err->cause == CAUSE_KEY_MISSING)) {
        return runs_hide_fault(runs, status, err);
    }
    if (lapsed || !sha256_equals(sha256_of(span_of(secret)), sha256_of(span_of(expected.text)))) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "this address gives no log, or no longer. Open the run on the page");
    }
    return ST_OK;
}

static enum status refuse_token(struct error *err)
{
    return error_refuse(err, CAUSE_UNAUTHENTICATED,
                        "this is no token of a job on this server, or its job has ended");
}

static enum status add_grant(struct caller *caller, const char *role, const char *pattern,
                             struct error *err)
{
    SCOPED_FREE char *grant = mem_printf("%s:%s", role, pattern);

    return grants_add(&caller->grants, grant, err);
}

static enum status admit(const struct book *book, const json_t *run, enum run_phase phase,
                         struct caller *caller, struct error *err)
{
    const json_t *reads = json_object_get(run_own(run), "reads");
    enum status status =
        add_grant(caller, phase == PHASE_APPLY ? "write" : "read", book->name->text, err);

    for (size_t i = 0; status == ST_OK && i < json_array_size(reads); i++) {
        status = add_grant(caller, "read", json_string_value(json_array_get(reads, i)), err);
    }
    run_lock_identify(book->name, run_number(run), caller);
    if (status != ST_OK || !run_phase_is_over(run, phase)) {
        return status;
    }
    int64_t late_ms = doc_flag(run_job(run, phase), "reported") ? AFTER_END_MS : LATE_WRITE_MS;
    if (phase == PHASE_PLAN || has_lapsed(book->runs, run, late_ms)) {
        return refuse_token(err);
    }
    struct error ignored; /* The ledger refuses and keeps its write in any case. */
    run_lock_tidy(book, &ignored);
    caller->expired = true;
    caller->expires_ms = doc_number(run_own(run), "since_ms", 0);
    return ST_OK;
}

enum status secrets_verify_token(void *self, struct span token, struct caller *caller,
                                 struct error *err)
{
    SCOPED_FREE char *text = span_dup(token);
    const char *mark = strstr(text, RUN_TOKEN_MARK);
    const char *id = mark == NULL ? "" : mark + strlen(RUN_TOKEN_MARK);
    enum run_phase phase = span_starts_with(span_of(id), "plan-") ? PHASE_PLAN : PHASE_APPLY;
    SCOPED(book) book = {0};
    json_auto_t *run = NULL;
    struct sha256 expected;
    struct name name;
    int64_t number = 0;

    if (cloud_id_parse(id, run_phase_name(phase), &number, &name, err) != ST_OK) {
        return refuse_token(err);
    }
    enum status status = book_fetch(&book, self, &name, number, &run, err);
    if (status != ST_OK && status != ST_REFUSED) {
        return runs_hide_fault(self, status, err);
    }
    if (!sha256_from_hex(doc_text(run_job(run, phase), "run_token_sha256", ""), &expected) ||
        !sha256_equals(expected, sha256_of(token))) {
        return refuse_token(err);
    }
    /* This finds a revoked agent, and takes a forgotten lock again before the write that needs it.
     * If it fails, the write must still reach the ledger, to be kept. */
    json_auto_t *judged = NULL;
    status = run_phase_is_over(run, phase)
                 ? ST_OK
                 : settle_and_find(&book, self, &name, number, &judged, err);
    return admit(&book, status == ST_OK && judged != NULL ? judged : run, phase, caller, err);
}
