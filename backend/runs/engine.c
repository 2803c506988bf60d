#include "backend/runs/queue.h"
#include "backend/runs/secrets.h"
#include "backend/runs/settle.h"
#include "backend/workspaces/workspaces.h"
#include "base/cache.h"
#include "base/text.h"
#include "base/ticker.h"

enum {
    RECORDS_BUDGET_BYTES = 8 * 1024 * 1024,
    NOTES_BUDGET_BYTES = 4 * 1024 * 1024,
    CENSUS_EVERY_MS = 60 * 1000,
    CENSUS_STATES = 50,
    COMPLAINT_EVERY_MS = 60 * 1000,
};

const struct actor server_actor = {.name = "tfledger:runs"};

static void sweep(void *runs)
{
    runs_sweep(runs);
}

struct runs *runs_new(const struct runs_options *options)
{
    struct runs *runs = mem_alloc(sizeof(*runs));

    *runs = (struct runs){
        .workspaces = options->workspaces,
        .auth = options->auth,
        .log = options->log,
        .limits = options->limits,
        .ledger = options->ledger,
        .journals = options->ledger->journals,
        .clock = ledger_options_of(options->ledger)->clock,
        .records = cache_new(RECORDS_BUDGET_BYTES),
        .notes = cache_new(NOTES_BUDGET_BYTES),
        .census_ms = clock_steady_ms(ledger_options_of(options->ledger)->clock),
    };
    auth_use_run_tokens(options->auth, (struct run_verifier){secrets_verify_token, runs});
    if (runs->limits.sweep_ms > 0) {
        runs->sweeper = ticker_new(runs->limits.sweep_ms, sweep, runs);
    }
    return runs;
}

void runs_free(struct runs *runs)
{
    if (runs != NULL) {
        ticker_free(runs->sweeper);
        cache_free(runs->records);
        cache_free(runs->notes);
        buf_release(&runs->census_after);
        free(runs);
    }
}

enum status runs_workspace(struct runs *runs, const struct name *name, json_t **settings,
                           json_t **variables, struct error *err)
{
    SCOPED(workspace) workspace = {0};
    enum status status = workspaces_get(runs->workspaces, name, &workspace, err);

    if (status == ST_OK) {
        status = workspace_check_trusted(&workspace, err);
    }
    if (status == ST_OK && variables != NULL) {
        status = workspaces_variables(runs->workspaces, &workspace, variables, err);
    }
    if (status == ST_OK) {
        *settings = json_incref(workspace.settings);
        doc_set_number(*settings, "created_at", workspace.created_at);
    }
    return status;
}

enum status runs_hide_fault(struct runs *runs, enum status status, struct error *err)
{
    log_message(runs->log, LOG_LEVEL_ERROR, "runs", "%s", err->message);
    return error_set(err, status == ST_REFUSED ? ST_UNAVAILABLE : status,
                     "the secret cannot be checked for now. Try again; the server's log has the "
                     "cause");
}

void runs_complain(struct runs *runs, const struct name *name, const struct error *err)
{
    struct note_key key = {"complaint", name, 0};
    struct note last;
    int64_t now_ms = clock_steady_ms(runs->clock);

    if (!runs_recall(runs, key, &last) || now_ms - last.steady_ms >= COMPLAINT_EVERY_MS) {
        runs_note(runs, key, (struct note){.steady_ms = now_ms});
        log_message(runs->log, LOG_LEVEL_WARNING, "runs", "look after the runs%s%s: %s",
                    name->text[0] != '\0' ? " of " : "", name->text, err->message);
    }
}

void runs_review(struct runs *runs, const struct name *name)
{
    SCOPED(book) book = {0};
    struct error err;

    if (settle_all(&book, runs, name, &err) != ST_OK) {
        runs_complain(runs, name, &err);
    }
}

/* One that holds the lock is watched for its loss. */
static bool is_quiet(const struct book *book)
{
    for (size_t i = 0; i < json_array_size(book->open); i++) {
        if (run_status(json_array_get(book->open, i)) != STATUS_SAVED) {
            return false;
        }
    }
    return true;
}

static enum status look_after(struct runs *runs, const struct bell *bell, struct error *err)
{
    SCOPED(book) book = {0};
    enum status status = settle_all(&book, runs, &bell->name, err);

    if (status == ST_OK && is_quiet(&book)) {
        queue_note_quiet(runs, "sweep", bell);
    }
    return status == ST_OK && json_array_size(book.open) == 0 ? queue_dismiss(runs, bell, err)
                                                              : status;
}

static enum status count_in(struct runs *runs, const struct name *name, const struct bells *listed,
                            struct error *err)
{
    SCOPED(book) book = {0};

    for (size_t i = 0; i < listed->count; i++) {
        if (text_equals(listed->items[i].name.text, name->text)) {
            return ST_OK;
        }
    }
    enum status status = book_read(&book, runs, name, err);
    if (status == ST_OK && book_count(&book) > 0) {
        status = settle_all(&book, runs, name, err);
    }
    return status == ST_OK && json_array_size(book.open) > 0 ? queue_enlist(runs, name, err)
                                                             : status;
}

/* Goes round all states, a page at a time, for runs that the doorbell has lost. */
static enum status take_census(struct runs *runs, const struct bells *listed, struct error *err)
{
    struct store_query query = {STATES_FOLDER, NULL, runs->census_after.data, CENSUS_STATES};
    SCOPED(store_page) page = {0};
    enum status status = journals_list(runs->journals, &query, &page, err);

    buf_release(&runs->census_after);
    if (status == ST_OK && page.more) {
        buf_add_text(&runs->census_after, page.names.items[page.names.count - 1]);
    }
    for (size_t i = 0; status == ST_OK && i < page.names.count; i++) {
        struct span folder = span_of(page.names.items[i]);
        struct name name;

        if (name_from_flat(span_slice(folder, 0, folder.len - 1), &name)) {
            status = count_in(runs, &name, listed, err);
        }
        if (status != ST_OK && status != ST_UNAVAILABLE) {
            runs_complain(runs, &name, err);
            status = ST_OK;
        }
    }
    return status;
}

void runs_sweep(struct runs *runs)
{
    SCOPED(bells) bells = {0};
    struct error err;
    enum status status = queue_read(runs, &bells, &err);

    /* A service that is down has been waited for once, which is enough. */
    for (size_t i = 0; status != ST_UNAVAILABLE && i < bells.count; i++) {
        const struct bell *bell = &bells.items[i];

        status = queue_is_quiet(runs, "sweep", bell) ? ST_OK : look_after(runs, bell, &err);
        if (status != ST_OK && status != ST_UNAVAILABLE) {
            runs_complain(runs, &bell->name, &err);
            status = ST_OK;
        }
    }
    if (status == ST_OK && clock_steady_ms(runs->clock) - runs->census_ms >= CENSUS_EVERY_MS) {
        runs->census_ms = clock_steady_ms(runs->clock);
        status = take_census(runs, &bells, &err);
    }
    if (status != ST_OK) {
        runs_complain(runs, &(struct name){0}, &err);
    }
}
