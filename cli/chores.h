/* What a server does beside answering: metrics, webhooks, the lock watcher and scheduled prunes. */
#pragma once

#include "cli/wiring.h"

/* Must outlive the wiring that it is attached to. */
struct chores {
    const struct settings *settings;
    const struct log *log;
    struct webhooks *webhooks;
    struct metrics *metrics;
    struct retention *retention;
    struct observer *counting;
    struct observer *announcing;
    struct watch *watch;
};

/* Reads the settings' sections. Borrows both. Fails with ST_INVALID. */
enum status chores_init(struct chores *chores, const struct settings *settings,
                        const struct log *log, struct error *err);
void chores_release(struct chores *chores);

/* Before wiring_build_api: puts meters around the open drivers. */
void chores_attach(struct chores *chores, struct wiring *wiring);

/* Between these two, the wiring's ledger must live. */
void chores_start(struct chores *chores, const struct wiring *wiring, bool locks_only);
void chores_stop(struct chores *chores);
