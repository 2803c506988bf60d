/* Which runs have yet to be reported, and when to try again. */
#include <inttypes.h>
#include <sys/param.h>

#include "backend/ledger/agenda.h"
#include "backend/runs/git/report_run.h"
#include "base/cache.h"
#include "base/net.h"
#include "base/text.h"
#include "base/ticker.h"

enum {
    WORK_MS = 1000,
    VISITS_MAX = 200,
    BUSY_PAUSE_MS = 2000,
    RETRY_MIN_MS = 5000,
    RETRY_MAX_MS = 15 * 60 * 1000,
    GIVE_UP_MS = 7 * 24 * 60 * 60 * 1000, /* After the run's end. */
    PROBLEM_KEPT_MS = 4 * RETRY_MAX_MS,
    FAILURES_MAX = 10, /* In one visit. */
    /* A repository whose call fails this slowly is left alone for a while, so that its workspaces
     * do not hold up all others, one after another. */
    SLOW_FAILURE_MS = 4000,
    SILENT_MS = 30 * 1000,
    REFUSALS_BUDGET_BYTES = 1 << 20,
};

/* A workspace's sealed object. `runs` is a list of run_report, oldest first. It has those of the
 * first `count` runs of which the forge will have to hear more. */
#define REPORT_PROGRESS_FIELDS(X) X(number, count) X(json, runs) X(number_or_zero, failing_since_ms)
CODEC_DECLARE(report_progress, REPORT_PROGRESS_FIELDS)
CODEC_DEFINE(report_progress, REPORT_PROGRESS_FIELDS)

/* One look at a workspace's runs, under its lease. */
struct report_visit {
    struct reports *reports;
    struct run_journal journal;
    struct report_lease lease;
    struct sealed_object object;
    json_t *stored;
    json_t *watched;   /* The run_report of each run to look at. */
    json_t *remaining; /* Those that are left afterwards. */
    int64_t due_ms;
    int failures;
    enum status failure; /* The first, with `cause`. */
    struct error cause;
};

static void report_visit_release(struct report_visit *visit)
{
    report_lease_release(&visit->lease);
    run_journal_release(&visit->journal);
    sealed_object_release(&visit->object);
    json_decref(visit->stored);
    json_decref(visit->watched);
    json_decref(visit->remaining);
}

static void visit_again(struct report_visit *visit, int64_t due_ms)
{
    if (due_ms != 0 && (visit->due_ms == 0 || due_ms < visit->due_ms)) {
        visit->due_ms = due_ms;
    }
}

static void watch_run(json_t *watched, const struct run *run)
{
    if (!run_is_reported(run)) {
        return;
    }
    struct report_key commit = report_key_of_commit(run->commit.repository, run->commit.id);

    for (size_t i = 0; i < json_array_size(watched); i++) {
        json_t *earlier = json_array_get(watched, i);

        if (text_equals(run_report_decode(earlier).commit, commit.text)) {
            doc_set_flag(earlier, "is_superseded", true);
        }
    }
    json_array_append_new(watched, run_report_encode(&(struct run_report){.run = run->number,
                                                                          .commit = commit.text}));
}

/* Without the object, or with one that is ahead of a rewound journal, the open and the latest runs
 * are reported again. */
static enum status find_new_runs(struct report_visit *visit, struct error *err)
{
    const struct run_journal *journal = &visit->journal;
    struct report_progress progress = report_progress_decode(visit->stored);
    int64_t count = journal->newest.index.count;
    bool is_usable = json_is_array(progress.runs) && progress.count <= count;
    int64_t known = is_usable ? progress.count : MAX(count - RUNS_PAGE_ROWS, 0);

    visit->watched = is_usable ? json_deep_copy(progress.runs) : json_array();
    for (size_t i = 0; !is_usable && i < journal->open_count; i++) {
        if (journal->open[i].number <= known) {
            watch_run(visit->watched, &journal->open[i]);
        }
    }
    for (int64_t number = known + 1; number <= count; number++) {
        struct run run;
        enum status status = run_journal_find(journal, number, &run, err);

        if (status == ST_OK) {
            watch_run(visit->watched, &run);
        } else if (status != ST_DAMAGED) {
            return status;
        }
    }
    return ST_OK;
}

static enum status send_unless_silent(struct report_visit *visit, const struct run *run,
                                      struct run_report *report, struct error *err)
{
    struct reports *reports = visit->reports;
    const char *repository = run->commit.repository;
    int64_t began_ms = clock_steady_ms(reports->runs->clock);

    if (began_ms < doc_number(reports->silent, repository, INT64_MIN)) {
        return error_set(err, ST_UNAVAILABLE, "%s does not answer", repository);
    }
    enum status status = run_report_send(reports, &visit->journal, &visit->lease, run, report, err);
    int64_t ended_ms = clock_steady_ms(reports->runs->clock);

    json_object_del(reports->silent, repository);
    if (status == ST_UNAVAILABLE && ended_ms - began_ms >= SLOW_FAILURE_MS) {
        doc_set_number(reports->silent, repository, ended_ms + SILENT_MS);
    }
    return status;
}

/* Gives whether the forge will have to hear more of the run. */
static bool report_watched_run(struct report_visit *visit, struct run_report *report)
{
    int64_t now_ms = runs_now_ms(visit->reports->runs);
    struct run run;
    struct error err;
    enum status status = run_journal_find(&visit->journal, report->run, &run, &err);

    if (status == ST_REFUSED || status == ST_DAMAGED ||
        (status == ST_OK &&
         (!run_is_reported(&run) || (!run_is_open(&run) && now_ms - run.ended_at > GIVE_UP_MS)))) {
        return false;
    }
    if (status == ST_OK && run_report_is_due(report, &run, now_ms)) {
        status = send_unless_silent(visit, &run, report, &err);
    }
    if (status == ST_OK) {
        visit_again(visit, report->check_ms);
    } else if (status == ST_LOCKED) {
        visit_again(visit, now_ms + BUSY_PAUSE_MS);
    } else if (visit->failures++ == 0) {
        visit->cause = err;
        visit->failure =
            error_wrap(&visit->cause, status, "run %" PRId64 " is not reported yet", report->run);
    }
    return status != ST_OK || run_is_open(&run) || report->check_ms != 0;
}

/* Newest first, so that a comment never shows a run that another has overtaken. */
static void report_watched_runs(struct report_visit *visit)
{
    visit->remaining = json_array();
    for (size_t i = json_array_size(visit->watched); i > 0; i--) {
        struct run_report report = run_report_decode(json_array_get(visit->watched, i - 1));

        if (visit->failures >= FAILURES_MAX || report_watched_run(visit, &report)) {
            json_array_insert_new(visit->remaining, 0, run_report_encode(&report));
        }
    }
}

static struct report_key lock_of(const struct reports *reports, const char *topic,
                                 const struct name *name)
{
    SCOPED_FREE char *prefix = ledger_note_prefix(ledger_options_of(reports->runs->ledger), topic);

    return report_key_of(prefix, name->text);
}

/* A NULL `message` ends the problem. */
static void set_problem(const struct reports *reports, const struct name *name, const char *message)
{
    struct report_key lock_name = lock_of(reports, "report-problem", name);
    struct lock_key key = {lock_name.text, "problem"};
    SCOPED(lock) holder = {0};
    struct error ignored;
    bool is_known = locks_get(reports->locks, key.name, &holder, &ignored) == ST_OK;

    if (is_known && text_equals(holder.info, message)) {
        locks_renew(reports->locks, key, PROBLEM_KEPT_MS, &ignored);
        return;
    }
    locks_release(reports->locks, key, LOCK_RELEASE_ALWAYS, &ignored);
    if (message != NULL) {
        locks_take(reports->locks, key, message, PROBLEM_KEPT_MS, &holder, &ignored);
        log_message(reports->runs->log, LOG_LEVEL_WARNING, "git", "%s: %s", name->text, message);
    }
}

char *reports_problem(struct reports *reports, const struct name *name)
{
    SCOPED(lock) holder = {0};
    struct error ignored;

    if (reports->locks != NULL) {
        locks_get(reports->locks, lock_of(reports, "report-problem", name).text, &holder, &ignored);
    }
    return mem_strdup(holder.info);
}

/* The pauses grow with the time for which reports have failed. An outage is shown only once a retry
 * has met it too. Gives when the failures began, or 0. */
static int64_t note_failures(struct report_visit *visit)
{
    int64_t now_ms = runs_now_ms(visit->reports->runs);
    int64_t since_ms = report_progress_decode(visit->stored).failing_since_ms;

    if (visit->failures == 0) {
        if (since_ms != 0) {
            set_problem(visit->reports, visit->journal.name, NULL);
        }
        return 0;
    }
    if (since_ms != 0 || visit->failure != ST_UNAVAILABLE) {
        set_problem(visit->reports, visit->journal.name, visit->cause.message);
    }
    since_ms = since_ms != 0 ? since_ms : now_ms;
    visit_again(visit, now_ms + MIN(MAX((now_ms - since_ms) / 4, RETRY_MIN_MS), RETRY_MAX_MS));
    return since_ms;
}

/* ST_CHANGED shows that the lease was lost, and that two nodes have set statuses in no known order.
 * So all of them are set again. */
static enum status save_progress(struct report_visit *visit, struct report_key key,
                                 struct error *err)
{
    struct report_progress progress = {.count = visit->journal.newest.index.count,
                                       .runs = visit->remaining,
                                       .failing_since_ms = note_failures(visit)};
    json_auto_t *document = report_progress_encode(&progress);
    enum status status =
        json_equal(document, visit->stored)
            ? ST_OK
            : report_write_object(visit->reports, key, visit->object.tag, document, err);

    for (size_t i = 0; status == ST_CHANGED && i < json_array_size(visit->watched); i++) {
        json_object_del(json_array_get(visit->watched, i), "status");
    }
    progress.runs = visit->watched;
    while (status == ST_CHANGED) {
        SCOPED(sealed_object) object = {0};
        json_auto_t *theirs = NULL;
        json_auto_t *doubted = report_progress_encode(&progress);

        visit_again(visit, AGENDA_NEXT_PASS);
        status = report_read_object(visit->reports, key, &object, &theirs, err);
        if (status == ST_OK) {
            status = report_write_object(visit->reports, key, object.tag, doubted, err);
        }
    }
    return status;
}

/* Spares a workspace that has never had to do with a repository its lease and its object. */
static enum status may_have_commits(const struct run_journal *journal, bool *may, struct error *err)
{
    SCOPED(workspace) workspace = {0};

    *may = journal->newest.index.branch_configuration != 0 || journal->newest.state.commit.id;
    if (*may || journal->newest.index.count == 0) {
        return ST_OK;
    }
    enum status status = workspaces_get(journal->runs->workspaces, journal->name, &workspace, err);
    *may = status == ST_OK && workspace.settings.repository[0] != '\0';
    return status == ST_REFUSED ? ST_OK : status;
}

static enum status report_workspace(struct report_visit *visit, struct error *err)
{
    struct report_key key = report_key_of("report-", visit->journal.name->text);
    bool has_commits = false;
    enum status status = run_journal_read(&visit->journal, NULL, err);

    if (status == ST_OK) {
        status = may_have_commits(&visit->journal, &has_commits, err);
    }
    if (status != ST_OK || !has_commits) {
        return status;
    }
    status = report_lease_take(&visit->lease, visit->reports->locks,
                               lock_of(visit->reports, "report", visit->journal.name), err);
    if (status == ST_OK) {
        status = report_read_object(visit->reports, key, &visit->object, &visit->stored, err);
    }
    /* The runs must be no older than what the last holder of the lease has reported. */
    if (status == ST_OK) {
        status = run_journal_read(&visit->journal, NULL, err);
    }
    if (status == ST_OK) {
        status = find_new_runs(visit, err);
    }
    if (status == ST_OK) {
        report_watched_runs(visit);
        status = save_progress(visit, key, err);
    }
    return status;
}

/* A store or a lock service that is down ends the pass. Any other failure is this workspace's. */
static enum status visit_for_reports(void *self, const struct name *name, struct agenda_item *item,
                                     struct error *err)
{
    struct reports *reports = self;
    SCOPED(report_visit) visit = {reports, .journal = {.runs = reports->runs, .name = name}};

    if (name == NULL || !workspace_name_fits(name->text)) {
        return ST_OK;
    }
    enum status status = report_workspace(&visit, err);
    if (status == ST_LOCKED) {
        visit_again(&visit, runs_now_ms(reports->runs) + BUSY_PAUSE_MS);
    } else if (status != ST_OK && status != ST_UNAVAILABLE) {
        runs_log_failure(reports->runs, name, err);
        visit_again(&visit, runs_now_ms(reports->runs) + RETRY_MAX_MS);
    }
    item->due_ms = visit.due_ms;
    /* So that a sweep also finds a workspace that is untied before its last report. */
    item->count = (int64_t)json_array_size(visit.remaining);
    return status == ST_UNAVAILABLE ? status : ST_OK;
}

static bool concerns_reports(void *self, const struct name *name, const char *journal,
                             struct agenda_item item)
{
    (void)self, (void)item;
    return name != NULL && text_equals(journal, runs_of(name).text);
}

/* Visits are made one at a time, so reports would wait long for a sweep of all states. */
static enum status add_tied_workspaces(void *self, struct strings *names, struct error *err)
{
    const struct reports *reports = self;
    SCOPED(workspace_list) tied = {0};
    enum status status = workspaces_list(
        reports->runs->workspaces,
        &(struct workspaces_query){.has_settings = workspace_settings_are_tied}, &tied, err);

    for (size_t i = 0; i < tied.count; i++) {
        strings_add(names, span_of(tied.items[i].name.text));
    }
    return status;
}

struct reports *reports_new(struct runs *runs, struct forges *forges)
{
    const struct ledger_options *ledger = ledger_options_of(runs->ledger);
    const char *store_id = ledger->marker != NULL ? ledger->marker->store_id : "";
    struct reports *reports = mem_alloc(sizeof(*reports));

    *reports = (struct reports){
        .runs = runs,
        .forges = forges,
        .locks = ledger->locks,
        .marker = mem_printf("<!-- %s -->", report_key_of("tfledger ", store_id).text),
        .refusals = cache_new(REFUSALS_BUDGET_BYTES),
        .silent = json_object(),
    };
    reports->agenda = agenda_new(&(struct agenda_options){
        .journals = runs->journals,
        .object_name = "reports",
        .terms = "",
        .visits_max = VISITS_MAX,
        .stop = &reports->is_stopping,
        .is_concerned = concerns_reports,
        .visit = visit_for_reports,
        .add_swept = add_tied_workspaces,
        .self = reports,
    });
    return reports;
}

void reports_free(struct reports *reports)
{
    if (reports != NULL) {
        reports->is_stopping = true;
        ticker_free(reports->worker);
        agenda_free(reports->agenda);
        cache_free(reports->refusals);
        json_decref(reports->silent);
        free(reports->started_url);
        free(reports->marker);
        free(reports);
    }
}

void reports_work(struct reports *reports, const char *server_url)
{
    struct error err;

    reports->server_url = server_url;
    if (!runs_only_read(reports->runs) && agenda_pass(reports->agenda, &err) != ST_OK &&
        !reports->is_stopping) {
        runs_log_failure(reports->runs, &(struct name){0}, &err);
    }
}

static void report_on_tick(void *self)
{
    struct reports *reports = self;

    reports_work(reports, reports->started_url);
}

void reports_start(struct reports *reports, const char *server_url)
{
    SCOPED(net_url) url = {0};

    if (reports == NULL) {
        return;
    }
    if (net_url_parse(&url, server_url) && !text_list_has("0.0.0.0,[::]", url.host)) {
        reports->started_url = mem_printf("%s://%s", url.scheme, url.authority);
    }
    reports->worker = ticker_new(WORK_MS, report_on_tick, reports);
}
