/* The store as a folder of plain files, which several processes on one machine may share. */
#pragma once

#include "backend/store/store.h"

/* With `make`, a missing folder is made; without, it is ST_ABSENT and nothing is written. Opening
 * and reading need no right to write. */
enum status store_file_open(const char *folder, bool make, struct store **store, struct error *err);
