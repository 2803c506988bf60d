/* Tries on a real lock service what the ledger relies on. */
#pragma once

#include "lockd/locks.h"

/* Takes and releases a lock whose name no state can have, and which lapses if it is left. */
void locks_checkup(struct locks *locks, struct findings *findings);
