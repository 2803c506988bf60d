/* Locks as files in a folder. They survive a restart, and several processes on one machine may
 * share them. */
#pragma once

#include "base/clock.h"
#include "lockd/locks.h"

/* Makes the folder if it is missing. */
enum status locks_file_open(const char *folder, const struct clock *clock, struct locks **locks,
                            struct error *err);
