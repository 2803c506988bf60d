/* Handing jobs to agents. The entry that names the agent is the claim, so only one can win. */
#include <string.h>

#include "backend/journal/removal.h"
#include "backend/runs/files.h"
#include "backend/runs/ids.h"
#include "backend/runs/jobs.h"
#include "backend/runs/queue.h"
#include "backend/runs/run_lock.h"
#include "backend/runs/secrets.h"
#include "backend/runs/settle.h"
#include "base/text.h"

#define CLAIM_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    CLAIM_MIN_BYTES = 16,
    WORD_MAX_BYTES = 128,
    HEARTBEAT_MAX_MS = 2000,
    HEARTBEATS_PER_SILENCE = 8,
};

static bool is_word(const char *text)
{
    struct span word = span_of(text);

    return word.len > 0 && word.len <= WORD_MAX_BYTES && text_is_plain(word);
}

static enum status check_claim(const struct claim *claim, struct error *err)
{
    size_t len = span_of(claim->id).len;
    bool offers = json_array_size(claim->binaries) > 0;

    for (size_t i = 0; offers && i < json_array_size(claim->binaries); i++) {
        const json_t *binary = json_array_get(claim->binaries, i);

        offers =
            is_word(doc_text(binary, "name", NULL)) && is_word(doc_text(binary, "version", NULL));
    }
    if (!offers) {
        return error_set(err, ST_INVALID,
                         "binaries must list at least one {\"name\", \"version\"}");
    }
    if (!is_word(claim->agent)) {
        return error_set(err, ST_INVALID, "agent must be a name of 1 to %d bytes", WORD_MAX_BYTES);
    }
    if (len < CLAIM_MIN_BYTES || len > WORD_MAX_BYTES ||
        strspn(claim->id, CLAIM_CHARACTERS) < len) {
        return error_set(err, ST_INVALID,
                         "claim must be %d to %d random letters, digits, _ and -, such as a UUID",
                         CLAIM_MIN_BYTES, WORD_MAX_BYTES);
    }
    return ST_OK;
}

static struct cloud_id job_id(const struct book *book, const json_t *run)
{
    return cloud_id_of(run_phase_name(run_phase(run)), run_number(run), book->name);
}

static struct sha256_hex token_digest(const struct book *book, const json_t *run,
                                      const struct claim *claim)
{
    SCOPED(buf) token = {0};

    secrets_add_token(&token, job_id(book, run).text, claim->id);
    return sha256_to_hex(sha256_of(buf_span(&token)));
}

/* The first binary on offer with the name in `wish`, and a version that starts with its numbers.
 * An empty name or version matches all. */
static const json_t *choose_binary(const struct claim *claim, const json_t *wish)
{
    const char *name = doc_text(wish, "binary", "");
    const char *version = doc_text(wish, "binary_version", "");
    size_t len = strlen(version);

    for (size_t i = 0; i < json_array_size(claim->binaries); i++) {
        const json_t *binary = json_array_get(claim->binaries, i);
        const char *has = doc_text(binary, "version", "");

        if ((name[0] == '\0' || strcmp(doc_text(binary, "name", ""), name) == 0) &&
            strncmp(has, version, len) == 0 && (len == 0 || has[len] == '\0' || has[len] == '.')) {
            return binary;
        }
    }
    return NULL;
}

/* The workspace's, and then the command line's, which win. */
static enum status fix_variables(const struct book *book, const json_t *run, const json_t *set,
                                 json_t **fixed, struct error *err)
{
    json_auto_t *inputs = NULL;
    enum status status = records_read_document(book->runs, runs_of(book->name).text,
                                               doc_number(run_own(run), "start", 0), &inputs, err);

    *fixed = json_pack("{so}", "variables", json_deep_copy(set));
    json_array_extend(json_object_get(*fixed, "variables"), json_object_get(inputs, "variables"));
    return status;
}

/* Fixes all that the apply must share with the plan. ST_LOCKED: it is not for this agent. */
static enum status prepare_plan(const struct book *book, json_t *run, const struct claim *claim,
                                struct body **variables, struct error *err)
{
    json_auto_t *workspace = NULL;
    json_auto_t *set = NULL;
    json_auto_t *fixed = NULL;
    SCOPED(entry) head = {0};
    int64_t files = 0;
    enum status status = runs_workspace(book->runs, book->name, &workspace, &set, err);
    const json_t *binary = choose_binary(claim, workspace);

    if (status != ST_OK || binary == NULL) {
        return status != ST_OK ? status : ST_LOCKED;
    }
    status = fix_variables(book, run, set, &fixed, err);
    if (status == ST_OK) {
        status = files_count(book->runs, book->name, &files, err);
    }
    if (status == ST_OK) {
        status = journal_head(book->runs->journals, versions_of(book->name).text, &head, err);
    }
    *variables = body_of_document(fixed);
    doc_set_text(run, "binary", doc_text(binary, "name", NULL));
    doc_set_text(run, "binary_version", doc_text(binary, "version", NULL));
    doc_set_text(run_own(run), "working_directory", doc_text(workspace, "working_directory", ""));
    doc_copy_member(run_own(run), workspace, "reads");
    if (doc_flag(workspace, "separate_approver")) {
        run_require_approver(run);
    }
    doc_set_number(run_own(run), "variables", book_next_entry(book));
    doc_set_number(run_own(run), "files_after", files);
    doc_set_number(run_own(run), "base", head.number);
    return status;
}

/* ST_LOCKED: it is not for this agent, or not now. ST_CHANGED: the run has ended instead. */
static enum status prepare(struct book *book, json_t *run, const struct claim *claim,
                           struct body **variables, struct error *err)
{
    bool plans = run_phase(run) == PHASE_PLAN;
    int64_t base = 0;
    enum status status = plans ? prepare_plan(book, run, claim, variables, err)
                         : choose_binary(claim, run) != NULL ? ST_OK
                                                             : ST_LOCKED;

    if (status == ST_OK && run_needs_lock(run) && !run_has_lock(run)) {
        status = run_lock_take(book, run, &base, err);
        if (plans) {
            doc_set_number(run_own(run), "base", base);
        }
    }
    /* Only under the lock can a plan be known not to be stale. */
    if (status == ST_OK) {
        status = settle_run(book, run, err);
    }
    return status == ST_OK && !run_is_open(run) ? ST_CHANGED : status;
}

static enum status take_job(struct book *book, json_t *run, const struct claim *claim,
                            struct error *err)
{
    SCOPED_BODY *variables = NULL;
    enum status status = prepare(book, run, claim, &variables, err);

    if (status != ST_OK) {
        return status;
    }
    json_t *job = json_object();
    json_t *fields = record_new(KIND_RUN_STEP, claim->actor, NULL);

    doc_set_text(job, "actor", claim->caller->actor);
    if (claim->caller->kind == CALLER_TOKEN) {
        doc_set_text(job, "token_sha256", sha256_to_hex(claim->caller->token_hash).text);
    }
    doc_set_text(job, "run_token_sha256", token_digest(book, run, claim).text);
    json_object_set_new(run_own(run), run_phase_name(run_phase(run)), job);
    doc_set_text(run, "agent", claim->agent);
    run_advance(run, ON_CLAIM, runs_now_ms(book->runs));
    if (variables != NULL) {
        doc_set_flag(fields, DROP_MARK, true);
    }
    return settle_write(book, fields, run, variables, err);
}

static json_t *describe_job(const struct book *book, const json_t *run, const struct claim *claim)
{
    static const char *const shared[] = {"binary",       "binary_version", "destroy", "refresh",
                                         "refresh_only", "targets",        "replace"};
    const struct run_limits *limits = &book->runs->limits;
    const char *name = book->name->text;
    size_t slash = strcspn(name, "/");
    int64_t heartbeat_ms = limits->silence_ms / HEARTBEATS_PER_SILENCE;
    json_t *job = json_object();
    SCOPED(buf) token = {0};

    secrets_add_token(&token, job_id(book, run).text, claim->id);
    doc_set_text(job, "id", job_id(book, run).text);
    doc_set_text(job, "run", cloud_id_of("run", run_number(run), book->name).text);
    doc_set_text(job, "phase", run_phase_name(run_phase(run)));
    json_object_set_new(job, "organization", json_stringn(name, slash));
    doc_set_text(job, "workspace", name + slash + (name[slash] == '/'));
    doc_set_text(job, "token", token.data);
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        doc_copy_member(job, run, shared[i]);
    }
    doc_copy_member(job, run_own(run), "working_directory");
    doc_set_flag(job, "plan_only", run_is(run, RUN_PLAN));
    doc_set_flag(job, "saved", run_is(run, RUN_SAVED));
    doc_set_number(job, "timeout_ms", limits->job_ms);
    doc_set_number(job, "heartbeat_ms",
                   heartbeat_ms < HEARTBEAT_MAX_MS ? heartbeat_ms : HEARTBEAT_MAX_MS);
    doc_set_number(job, "max_bundle_bytes", limits->bundle_bytes);
    return job;
}

static enum status hand_over(const struct book *book, const json_t *run, const struct claim *claim,
                             json_t **job, struct error *err)
{
    json_auto_t *fixed = NULL;
    enum status status =
        records_read_document(book->runs, runs_of(book->name).text,
                              doc_number(run_own(run), "variables", 0), &fixed, err);

    if (status == ST_OK) {
        *job = describe_job(book, run, claim);
        doc_copy_member(*job, fixed, "variables");
    }
    return status;
}

static bool is_claimed_by(const struct book *book, const json_t *run, const struct claim *claim)
{
    const json_t *job = run_job(run, run_phase(run));

    return run_is_working(run) && text_equals(doc_text(job, "actor", NULL), claim->caller->actor) &&
           text_equals(doc_text(job, "run_token_sha256", NULL),
                       token_digest(book, run, claim).text);
}

static enum status repeat_claim(const struct book *book, const struct claim *claim, json_t **job,
                                struct error *err)
{
    for (size_t i = 0; i < json_array_size(book->open); i++) {
        if (is_claimed_by(book, json_array_get(book->open, i), claim)) {
            return hand_over(book, json_array_get(book->open, i), claim, job, err);
        }
    }
    return ST_OK;
}

static bool is_on_offer(const struct book *book, const json_t *run)
{
    return run_is_ready(run, runs_now_ms(book->runs)) &&
           (!run_needs_lock(run) || run == book_turn(book));
}

/* ST_EXISTS or ST_CHANGED: the book has moved on. */
static enum status claim_once(struct book *book, const struct claim *claim, json_t **job,
                              struct error *err)
{
    enum status status = repeat_claim(book, claim, job, err);

    if (status == ST_OK && *job == NULL) {
        status = run_lock_tidy(book, err);
    }
    for (size_t i = 0; status == ST_OK && *job == NULL && i < json_array_size(book->open); i++) {
        if (!is_on_offer(book, json_array_get(book->open, i))) {
            continue;
        }
        json_auto_t *run = json_deep_copy(json_array_get(book->open, i));

        status = take_job(book, run, claim, err);
        if (status == ST_OK) {
            status = hand_over(book, run, claim, job, err);
        }
        status = status == ST_LOCKED ? ST_OK : status;
    }
    return status;
}

/* A workspace that has a job on offer, and since when. */
struct offer {
    const struct bell *bell;
    int64_t since_ms;
};

struct offers {
    struct offer *items;
    size_t count;
};

static void offers_release(struct offers *offers)
{
    free(offers->items);
}

static int compare_offers(const void *a, const void *b)
{
    int64_t first = ((const struct offer *)a)->since_ms;
    int64_t second = ((const struct offer *)b)->since_ms;

    return (first > second) - (first < second);
}

static enum status survey(struct runs *runs, const struct bell *bell, const struct claim *claim,
                          struct offers *offers, json_t **job, struct error *err)
{
    SCOPED(book) book = {0};
    struct offer offer = {bell, INT64_MAX};
    bool quiet = true;
    enum status status = book_read(&book, runs, &bell->name, err);

    if (status != ST_OK) {
        return status;
    }
    for (size_t i = 0; i < json_array_size(book.open); i++) {
        const json_t *run = json_array_get(book.open, i);
        int64_t since_ms = doc_number(run_own(run), "since_ms", 0);

        quiet = quiet && run_waits(run);
        if (is_on_offer(&book, run) && since_ms < offer.since_ms) {
            offer.since_ms = since_ms;
        }
    }
    if (quiet) {
        queue_note_quiet(runs, "claim", bell);
    }
    if (offer.since_ms != INT64_MAX) {
        offers->items = mem_grow(offers->items, offers->count, sizeof(offer));
        offers->items[offers->count++] = offer;
    }
    return repeat_claim(&book, claim, job, err);
}

static enum status claim_in(struct runs *runs, const struct name *name, const struct claim *claim,
                            json_t **job, struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS || status == ST_CHANGED) {
        SCOPED(book) book = {0};

        status = book_read(&book, runs, name, err);
        if (status == ST_OK) {
            status = claim_once(&book, claim, job, err);
        }
    }
    return status;
}

/* One workspace's damage must not starve the others. */
static enum status pass_over_damage(struct runs *runs, const struct name *name, enum status status,
                                    const struct error *err)
{
    if (status != ST_DAMAGED && status != ST_REFUSED) {
        return status;
    }
    runs_complain(runs, name, err);
    return ST_OK;
}

enum status jobs_claim(struct runs *runs, const struct claim *claim, json_t **job,
                       struct error *err)
{
    SCOPED(bells) bells = {0};
    SCOPED(offers) offers = {0};
    enum status status = check_claim(claim, err);

    *job = NULL;
    if (status == ST_OK) {
        status = queue_read(runs, &bells, err);
    }
    /* All are looked at first, since the claim may have won a job in any of them before. */
    for (size_t i = 0; status == ST_OK && *job == NULL && i < bells.count; i++) {
        const struct bell *bell = &bells.items[i];

        if (grants_allow(&claim->caller->grants, ACTION_AGENT, bell->name.text) &&
            !queue_is_quiet(runs, "claim", bell)) {
            status = survey(runs, bell, claim, &offers, job, err);
            status = pass_over_damage(runs, &bell->name, status, err);
        }
    }
    if (offers.count > 1) {
        qsort(offers.items, offers.count, sizeof(*offers.items), compare_offers);
    }
    for (size_t i = 0; status == ST_OK && *job == NULL && i < offers.count; i++) {
        const struct name *name = &offers.items[i].bell->name;

        status = pass_over_damage(runs, name, claim_in(runs, name, claim, job, err), err);
    }
    return status;
}
