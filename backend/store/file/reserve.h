/* A file that holds space back, so that a prune or a purge can work on a disk that is full: each
 * must write a little before it frees anything. All of this is best effort, and safe from any
 * number of processes. */
#pragma once

#include "backend/store/store.h"

/* `path` starts from the folder `root`. */
void reserve_change(int root, const char *path, enum store_reserve change);
