/* Files that survive a power cut. What these functions make is private: 0600, or 0700. */
#pragma once

#include <stddef.h>

#include "base/buf.h"
#include "base/error.h"

/* ST_ABSENT: no such file. ST_INVALID: it holds more than `limit` bytes. */
enum status file_read(const char *path, size_t limit, struct buf *out, struct error *err);

/* Makes the folder and its missing parents, durably. */
enum status folder_make(const char *path, struct error *err);

/* Gives `path` all of `body` or nothing, durably, by way of a temporary file in `scratch`, a folder
 * on the same file system.
 * ST_EXISTS: `path` is taken, and is left alone.
 * ST_UNSURE: the file is there, but may not survive a power cut. */
enum status file_create(const char *path, const char *scratch, struct span body, struct error *err);

/* The same, but takes the place of what is there. */
enum status file_replace(const char *path, const char *scratch, struct span body,
                         struct error *err);
