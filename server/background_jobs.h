/* What a server does beside answering: metrics, webhooks, the lock watcher, scheduled prunes, and
 * finishing the removals that were cut short. */
#pragma once

#include "server/wiring.h"

/* Must outlive the wiring that it is attached to. */
struct background_jobs {
    const struct settings *settings;
    const struct log *log;
    struct webhooks *webhooks;
    struct metrics *metrics;
    struct prune_schedule *schedule;
    struct removal_sweep *removals;
    struct observer *counting;
    struct observer *announcing;
    struct ticker *following; /* Takes up the rewinds that other nodes record. */
    struct watch *watch;
};

/* Reads the settings' sections. Borrows both. Fails with ST_INVALID. */
enum status background_jobs_init(struct background_jobs *jobs, const struct settings *settings,
                                 const struct log *log, struct error *err);
void background_jobs_release(struct background_jobs *jobs);

/* Before wiring_build_api: puts meters around the open drivers. */
void background_jobs_attach(struct background_jobs *jobs, struct wiring *wiring);

/* Each start needs one stop, and the wiring's ledger must live until then. */
void background_jobs_start(struct background_jobs *jobs, const struct wiring *wiring,
                           bool locks_only);
void background_jobs_stop(struct background_jobs *jobs);
