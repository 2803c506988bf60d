/* Tries on a real store what the journal relies on. */
#pragma once

#include "backend/store/store.h"
#include "base/clock.h"

#define CHECKUP_FOLDER "doctor"

/* Leaves one object of under 100 bytes in CHECKUP_FOLDER, since a store cannot delete. */
void store_checkup(struct store *store, const struct clock *clock, struct findings *findings);
