/* What can be told about the folder of a file store. */
#pragma once

#include "base/findings.h"

/* `root` is the folder, open. Checks its room, who may enter it, and its file system. */
void store_file_inspect(int root, const char *path, struct findings *findings);
