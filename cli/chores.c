#include "cli/chores.h"

#include "backend/ledger/retention.h"
#include "backend/monitor/metrics.h"
#include "backend/monitor/webhooks.h"

enum status chores_init(struct chores *chores, const struct settings *settings,
                        const struct log *log, struct error *err)
{
    *chores = (struct chores){.settings = settings, .log = log};
    if (retention_new(settings, log, &chores->retention, err) != ST_OK ||
        webhooks_new(settings, log, &chores->webhooks, err) != ST_OK) {
        return ST_INVALID;
    }
    chores->metrics = metrics_new(chores->webhooks);
    return ST_OK;
}

void chores_release(struct chores *chores)
{
    chores_stop(chores);
    metrics_free(chores->metrics);
    webhooks_free(chores->webhooks);
    *chores = (struct chores){0};
}

void chores_attach(struct chores *chores, struct wiring *wiring)
{
    wiring->metrics = chores->metrics;
    wiring->store = store_metered(wiring->store, metrics_meter(chores->metrics));
    wiring->locks = locks_metered(wiring->locks, metrics_meter(chores->metrics));
}

void chores_start(struct chores *chores, const struct wiring *wiring, bool locks_only)
{
    bool has_webhooks = chores->webhooks != NULL;

    chores->counting = ledger_observe(wiring->ledger, metrics_count_commit, chores->metrics);
    if (has_webhooks) {
        chores->announcing = ledger_observe(wiring->ledger, webhooks_tell_commit, chores->webhooks);
    }
    chores->watch = watch_new(wiring->locks, chores->log, chores->settings->stale_lock_age.number,
                              has_webhooks ? webhooks_tell_stale_lock : NULL, chores->webhooks);
    if (!locks_only) {
        retention_start(chores->retention, wiring->ledger);
    }
}

void chores_stop(struct chores *chores)
{
    retention_free(chores->retention);
    watch_free(chores->watch);
    observer_free(chores->announcing);
    observer_free(chores->counting);
    chores->retention = NULL;
    chores->watch = NULL;
    chores->announcing = NULL;
    chores->counting = NULL;
}
