/* Files in a folder that a run may have changed. Nothing here follows a link below `root`,
 * which is an open folder. Paths are relative, and have no "..". */
#pragma once

#include <sys/types.h>

#include "base/file.h"

/* Steps `*path` past its next segment, skipping empty ones and ".". False at its end. */
bool nofollow_next_segment(const char **path, struct span *segment);

/* Opens a folder. If `made` is given, it makes those that are missing, and adds their number.
 * ST_ABSENT: it is missing. ST_INVALID: a link, a file or ".." is on the way. */
enum status nofollow_open_folder(int root, const char *path, int64_t *made,
                                 struct descriptor *folder, struct error *err);

/* ST_ABSENT: there is none. ST_INVALID: it is not a plain file, or has more than `limit` bytes. */
enum status nofollow_read(int root, const char *path, size_t limit, struct buf *out,
                          struct error *err);

/* Takes the place of any file or link that is there. Its folder must exist. */
enum status nofollow_write(int root, const char *path, struct span body, struct error *err);

/* Removes it with all it holds, whatever the modes and the depth. That it is missing is fine. */
enum status nofollow_remove(int root, const char *path, struct error *err);
