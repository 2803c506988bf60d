/* Reading folders and files that other programs may be changing. */
#pragma once

#include "base/digest.h"
#include "migrate/source.h"

enum {
    /* The most of one version that is held in memory. */
    MIGRATE_VERSION_MAX_BYTES = 2000 * 1024 * 1024
};

/* The names in a folder, sorted, without "." and "..". */
enum status disk_list(const char *folder, struct strings *names, struct error *err);

/* Whether `text` is a path, and the folder there holds a file of this name. */
bool disk_has_file(const char *text, const char *name);

/* A driver's `open` for a folder: gives its path without links or dots, to free. */
enum status disk_open_source(const char *path, const struct source_options *options, void **root,
                             struct error *err);

/* Replaces `bytes`. ST_ABSENT: no such file. ST_FAILED: among others, it is a pipe or a device. */
enum status disk_read(const char *path, struct buf *bytes, struct error *err);

struct sha256_hex digest_of_bytes(const struct buf *bytes);
