/* Files that survive a power cut. What these functions make is private: 0600, or 0700. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#include "base/buf.h"
#include "base/error.h"

/* ST_ABSENT: no such file. ST_INVALID: it holds more than `limit` bytes. */
enum status file_read(const char *path, size_t limit, struct buf *out, struct error *err);

/* Makes the folder and its missing parents, durably. */
enum status folder_make(const char *path, struct error *err);

/* Makes a folder that exists durable, in case its maker did not. */
enum status folder_make_durable(const char *path, struct error *err);

/* Gives `path` all of `body` or nothing, durably, by way of a temporary file in `scratch`, a folder
 * on the same file system.
 * ST_EXISTS: `path` is taken, and is left alone.
 * ST_UNSURE: the file is there, but may not survive a power cut. */
enum status file_create(const char *path, const char *scratch, struct span body, struct error *err);

/* The same, but takes the place of what is there. */
enum status file_replace(const char *path, const char *scratch, struct span body,
                         struct error *err);

/* The rest are the steps of the above, for a caller that holds a folder open. Their paths start
 * from `root`, a descriptor or AT_FDCWD.
 *
 * A file keeps its temporary name until the folder that holds its real name has been synced. So a
 * second link shows a commit that may be unfinished, and whoever sees one can finish it. */

/* Closes by scope. Negative means none. */
struct descriptor {
    int fd;
};

void descriptor_release(struct descriptor *descriptor);

/* Describes errno as "cannot ACTION PATH: cause; next step". True if trying again may help. */
bool file_describe_errno(const char *action, const char *path, struct error *err);

/* Inline, so that static analysis can see that it is never ST_OK. */
static inline enum status file_failure(const char *action, const char *path, struct error *err)
{
    return file_describe_errno(action, path, err) ? ST_UNAVAILABLE : ST_FAILED;
}

/* The folder that holds `path`, for the caller to free: "." if it names none. */
char *file_folder(const char *path);

/* Adds up to `len` bytes from where `fd` stands; fewer only at its end. `path` is for messages. */
enum status file_read_some(int fd, const char *path, size_t len, struct buf *out,
                           struct error *err);

/* False leaves the cause in errno. */
bool file_write_all(int fd, struct span body);

/* Also syncs the folders that it finds, for whoever made them may not have. Never makes `root`. */
enum status folder_make_at(int root, const char *path, struct error *err);

/* Adds the names in an open folder, and sorts them. `path` is for messages. */
enum status folder_list(int folder, const char *path, struct strings *names, struct error *err);
/* Makes the names in a folder durable. */
enum status folder_sync(int root, const char *path, struct error *err);

/* Makes `path`, whose status is `info`, durable if its writer may not have. Needs no right to
 * write. */
enum status file_make_durable(int root, const char *path, const struct stat *info,
                              struct error *err);

/* Durable content that has only a temporary name. Zeroed means none. */
struct file_draft {
    int root;
    int fd;
    char *path;
    bool unfinished; /* It has its real name, but that may not be durable. */
};

enum status file_draft_write(struct file_draft *draft, int root, const char *scratch,
                             struct span body, struct error *err);
/* These two end as file_create and file_replace do. */
enum status file_draft_create(struct file_draft *draft, const char *path, struct error *err);
enum status file_draft_replace(struct file_draft *draft, const char *path, struct error *err);
void file_draft_release(struct file_draft *draft);

/* Removes the temporary files that dead or failed writers left in `scratch`, and no others. What it
 * cannot remove safely stays for the next time. */
void file_sweep(int root, const char *scratch);
