/* Prunes on a schedule, by the settings' [retention NAME] sections. Any number of nodes may. */
#pragma once

#include "backend/ledger/ledger.h"
#include "base/log.h"
#include "base/settings.h"

struct retention;

/* Borrows both. ST_INVALID: the message names the section. */
enum status retention_new(const struct settings *settings, const struct log *log,
                          struct retention **retention, struct error *err);

/* Waits only for the event that is under way. NULL is fine. */
void retention_free(struct retention *retention);

/* Applies each rule that is due by `clock`, and logs what it did. */
void retention_run(struct retention *retention, struct ledger *ledger, const struct clock *clock);

/* From now on, does that from a thread of its own. */
void retention_start(struct retention *retention, struct ledger *ledger);
