#include "cli/import_run.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/ticker.h"
#include "base/units.h"
#include "cli/client/change.h"
#include "cli/client/import_target.h"
#include "cli/migrate_sources.h"
#include "cli/output/import_report.h"
#include "migrate/runner.h"

#define CLEAR_LINE "\r\033[K"

enum {
    BAR_WIDTH = 24,
    BAR_INTERVAL_MS = 100
};

/* A signal handler can reach nothing else. */
static atomic_bool interrupted;

const atomic_bool *import_interrupted(void)
{
    return &interrupted;
}

static void note_interrupt(int number)
{
    (void)number;
    interrupted = true;
}

static void catch_interrupts(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = note_interrupt,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before;

        /* As under nohup. */
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) {
            sigaction(numbers[i], &action, NULL);
        }
    }
}

static void draw_bar(void *self)
{
    const struct migration *migration = self;
    size_t done = migration->states_done;
    char bar[BAR_WIDTH + 1] = {0};

    for (size_t i = 0; i < BAR_WIDTH; i++) {
        bar[i] = i < done * BAR_WIDTH / migration->planned ? '#' : '-';
    }
    fprintf(stderr, CLEAR_LINE "[%s] %zu/%zu states, %" PRId64 " versions, %s%s", bar, done,
            migration->planned, (int64_t)migration->versions_done,
            units_size(migration->bytes_done).text, interrupted ? ", stopping" : "");
}

static void run_with_bar(struct invocation *in, struct migration *migration)
{
    SCOPED(import_target) server;
    struct ticker *ticker =
        isatty(STDERR_FILENO) == 1 ? ticker_new(BAR_INTERVAL_MS, draw_bar, migration) : NULL;

    import_target_init(&server, in->client, invocation_value(in, &flag_reason));
    migration->target = &server.target;
    migration->clock = &system_clock;
    migration->stop = &interrupted;
    migration->force = invocation_has(in, &flag_force);
    catch_interrupts();
    migration_run(migration);
    migration->target = NULL;
    if (ticker != NULL) {
        ticker_free(ticker);
        fputs(CLEAR_LINE, stderr);
    }
}

static enum status judge(const struct migration *migration, bool is_dry, struct error *err)
{
    size_t missing = 0;
    size_t skipped = 0;
    size_t empty = 0;
    size_t refused = 0;
    enum status status = ST_REFUSED;

    for (size_t i = 0; i < migration->count; i++) {
        const struct migration_item *item = &migration->items[i];

        missing += item->message != NULL || (item->outcome == OUTCOME_PLANNED && !is_dry);
        skipped += item->skipped.count;
        empty += item->outcome == OUTCOME_EMPTY && item->taken == NULL;
        refused += json_array_size(json_object_get(item->taken, "refused"));
        status = item->status == ST_UNAVAILABLE ? ST_UNAVAILABLE : status;
    }
    if (missing > 0 && interrupted) {
        return error_set(err, ST_REFUSED, "interrupted; run it again to bring the rest");
    }
    if (missing > 0) {
        return error_set(err, status,
                         "%zu of %zu states %s; mend the cause and run it again, which brings only "
                         "what is missing",
                         missing, migration->count, is_dry ? "would be left" : "did not arrive");
    }
    if (skipped > 0) {
        return error_set(err, ST_REFUSED,
                         "every current version arrived, but %zu older could not be read", skipped);
    }
    if (refused > 0) {
        return error_set(err, ST_REFUSED,
                         "every state arrived, but %zu settings were refused. Mend the cause and "
                         "run it again, or use `tfledger workspace set`",
                         refused);
    }
    return empty < migration->count
               ? ST_OK
               : error_set(err, ST_REFUSED, "the source holds no state; check its address");
}

enum status import_run(struct invocation *in, struct migration *migration, struct error *err)
{
    bool is_dry = invocation_has(in, &flag_dry_run);

    if (is_dry) {
        migration_preview(migration);
    } else if (migration->planned > 0) {
        json_auto_t *caller = NULL;
        enum status status = client_get(in->client, "/v1/whoami", &caller, err);

        if (invocation_has(in, &flag_force)) {
            buf_add_text(&in->out, "With --force, this also replaces a state that has moved on "
                                   "here, even if the source has "
                                   "nothing new.\nWhat was applied here since then stops being "
                                   "current; a rollback brings it back.\n");
        }
        if (status == ST_OK) {
            status = change_confirm(in, err);
        }
        if (status != ST_OK) {
            buf_release(&in->out);
            return status;
        }
        run_with_bar(in, migration);
    }
    buf_release(&in->out);
    import_report(in, migration, is_dry);
    return judge(migration, is_dry, err);
}
