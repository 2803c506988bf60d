#include "backend/ledger/retention/removal_sweep.h"

#include "backend/journal/removal.h"
#include "backend/ledger/follow.h"
#include "backend/ledger/write/waiting.h"
#include "base/ticker.h"

enum {
    TICK_MS = 1000,
    RETRY_MS = 30000,
};

struct removal_sweep {
    struct removal_sweep_options options;
    struct ledger *no_retry; /* So that a store that is down holds up no shutdown. */
    struct ticker *ticker;
    int64_t due_ms;
    _Atomic bool stopping;
};

struct removal_sweep *removal_sweep_new(const struct removal_sweep_options *options)
{
    struct removal_sweep *sweep = mem_alloc(sizeof(*sweep));

    sweep->options = *options;
    sweep->no_retry = ledger_new_no_retry(options->ledger);
    sweep->due_ms = INT64_MIN;
    return sweep;
}

void removal_sweep_free(struct removal_sweep *sweep)
{
    if (sweep != NULL) {
        sweep->stopping = true;
        ticker_free(sweep->ticker);
        ledger_free(sweep->no_retry);
        free(sweep);
    }
}

/* `name` is NULL for a journal that is no state's. False if the store cannot be read. */
static bool sweep_journal(const struct removal_sweep *sweep, const char *journal,
                          const struct name *name)
{
    struct removal removal = {.journals = ledger_journals(sweep->no_retry), .journal = journal};
    SCOPED(orders) orders = {0};
    struct error err;
    enum status status = removal_finish(&removal, NULL, &orders, &err);

    if (status != ST_OK && orders.count > 0) {
        log_message(sweep->options.log, LOG_LEVEL_WARNING, "removal_unfinished", "%s", err.message);
    }
    if (name != NULL && orders.count > 0 && sweep->options.tell != NULL) {
        sweep->options.tell(sweep->options.self, name, orders_newest(&orders)->number);
    }
    return status != ST_UNAVAILABLE || orders.count > 0;
}

/* Adds the state's waiting refusals, for which the sweep has just read its newest event. */
static void add_waiting(const struct removal_sweep *sweep, const struct name *name, int64_t *total)
{
    struct journals *journals = ledger_journals(sweep->no_retry);
    SCOPED(entry) newest = {0};
    SCOPED(entry) head = {0};
    int64_t count = 0;
    struct error ignored; /* Requests for the state report it. */

    journal_last_seen(journals, events_of(name).text, &newest);
    if (newest.number > 0 &&
        journal_head(journals, versions_of(name).text, &head, &ignored) == ST_OK &&
        ledger_count_waiting(sweep->no_retry, name, &head, &count, &ignored) == ST_OK) {
        *total += count;
    }
}

bool removal_sweep_run(struct removal_sweep *sweep)
{
    SCOPED(strings) names = {0};
    int64_t waiting = 0;
    struct error err;
    bool is_up = ledger_names(ledger_journals(sweep->no_retry), NULL, &names, &err) == ST_OK &&
                 sweep_journal(sweep, WORKSPACES_JOURNAL, NULL);

    store_reserve(journals_store(ledger_journals(sweep->no_retry)), STORE_RESERVE_MAKE);
    for (size_t i = 0; is_up && i < names.count && !sweep->stopping; i++) {
        struct name name;

        if (name_parse(names.items[i], &name, &err) != ST_OK) {
            continue;
        }
        is_up = sweep_journal(sweep, events_of(&name).text, &name);
        if (is_up && sweep->options.waiting_refusals != NULL) {
            add_waiting(sweep, &name, &waiting);
        }
    }
    if (is_up && !sweep->stopping && sweep->options.waiting_refusals != NULL) {
        *sweep->options.waiting_refusals = waiting;
    }
    return is_up;
}

static void sweep_if_due(void *self)
{
    struct removal_sweep *sweep = self;
    const struct clock *clock = ledger_options_of(sweep->no_retry)->clock;
    int64_t every_ms = sweep->options.every_ms;
    struct budget_account *account = budget_account_new(sweep->options.budget, BUDGET_QUERY);

    /* So that a jump that has ended is not taken for part of a later one. */
    journals_read_clock(ledger_journals(sweep->no_retry));
    if (clock_steady_ms(clock) >= sweep->due_ms) {
        BUDGET_SCOPE(account);
        int64_t pause_ms = removal_sweep_run(sweep) || every_ms < RETRY_MS ? every_ms : RETRY_MS;

        sweep->due_ms = clock_steady_ms(clock) + pause_ms;
    }
    budget_account_free(account);
}

void removal_sweep_start(struct removal_sweep *sweep)
{
    sweep->ticker = ticker_new(TICK_MS, sweep_if_due, sweep);
}
