#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/random.h"

#define DRAFT_PREFIX ".draft-"

enum {
    READ_STEP = 64 * 1024,
    EMPTY_DRAFT_AGE_S = 3600
};

static const struct {
    int code;
    bool is_transient;
    const char *advice;
} failures[] = {
    {ENOSPC, true, "; the disk is full, so free some space on it"},
    {EDQUOT, true, "; free some space, or raise this user's quota"},
    {EIO, true, "; check the disk and the kernel's log"},
    {EMFILE, true, "; raise the limit on open files"},
    {ENFILE, true, "; raise the system's limit on open files"},
    {ENOMEM, true, ""},
    {ENOLCK, true, ""},
    {EINTR, true, ""},
    {EAGAIN, true, ""},
    {ESTALE, true, "; check the mount"},
    {EACCES, false, "; check its owner and mode, and those of the folders above it"},
    {EPERM, false, "; check its owner, and that the file system has hard links"},
    {EROFS, false, "; mount it for writing"},
    {EXDEV, false, "; keep the whole folder on one file system"},
    {EFBIG, false, "; raise the limit on the size of a file"},
};

bool file_describe_errno(const char *action, const char *path, struct error *err)
{
    int code = errno;
    char text[128];

    error_format(err, CAUSE_NONE, "cannot %s %s: %s", action, path,
                 strerror_r(code, text, sizeof(text)));
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        if (failures[i].code == code) {
            error_append(err, "%s", failures[i].advice);
            return failures[i].is_transient;
        }
    }
    return false;
}

void descriptor_release(struct descriptor *descriptor)
{
    if (descriptor->fd >= 0) {
        close(descriptor->fd);
    }
    descriptor->fd = -1;
}

char *file_folder(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (slash == NULL) {
        return mem_strdup(".");
    }
    return span_dup((struct span){path, slash == path ? 1 : (size_t)(slash - path)});
}

enum status file_read_some(int fd, const char *path, size_t len, struct buf *out, struct error *err)
{
    while (len > 0) {
        size_t room = out->capacity > out->len + 1 ? out->capacity - out->len - 1 : READ_STEP;
        size_t step = len < room ? len : room;
        ssize_t got = read(fd, buf_reserve(out, step), step);

        if (got < 0 && errno == EINTR) {
            continue;
        }
        if (got < 0) {
            return file_failure("read", path, err);
        }
        buf_advance(out, (size_t)got);
        len = got == 0 ? 0 : len - (size_t)got;
    }
    return ST_OK;
}

enum status file_read(const char *path, size_t limit, struct buf *out, struct error *err)
{
    SCOPED(descriptor) file = {open(path, O_RDONLY | O_CLOEXEC)};
    SCOPED(buf) bytes = {0};

    if (file.fd < 0) {
        return errno == ENOENT ? error_set(err, ST_ABSENT, "%s does not exist", path)
                               : file_failure("open", path, err);
    }
    enum status status = file_read_some(file.fd, path, limit + (limit < SIZE_MAX), &bytes, err);
    if (status != ST_OK) {
        return status;
    }
    if (bytes.len > limit) {
        return error_set(err, ST_INVALID, "%s is larger than the limit of %zu bytes", path, limit);
    }
    buf_move(out, &bytes);
    return ST_OK;
}

/* Returns 0, or the errno. */
static int sync_names(int root, const char *path)
{
    SCOPED(descriptor) folder = {openat(root, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};

    return folder.fd < 0 || fsync(folder.fd) != 0 ? errno : 0;
}

static enum status sync_outcome(int code, const char *path, struct error *err)
{
    errno = code;
    return code == 0 ? ST_OK : file_failure("sync the folder", path, err);
}

enum status folder_sync(int root, const char *path, struct error *err)
{
    return sync_outcome(sync_names(root, path), path, err);
}

static enum status folder_sync_step(int root, const char *path, bool make, struct error *err)
{
    SCOPED_FREE char *parent = file_folder(path);
    bool made = make && mkdirat(root, path, 0700) == 0;
    struct stat info;

    if (make && !made) {
        int code = errno;
        bool found = fstatat(root, path, &info, 0) == 0;

        if (!found || !S_ISDIR(info.st_mode)) {
            errno = found ? ENOTDIR : code;
            return file_failure("make the folder", path, err);
        }
    }
    int code = sync_names(root, parent);
    /* A parent that we did not make may be unreadable, or on a read-only file system. */
    if (!made && (code == EACCES || code == EINVAL || code == EROFS)) {
        return ST_OK;
    }
    return sync_outcome(code, parent, err);
}

static enum status folder_sync_path(int root, const char *path, bool make, struct error *err)
{
    size_t len = strlen(path);

    if (len == 0) {
        return error_set(err, ST_INVALID, "a folder's path is empty");
    }
    for (size_t end = 1; end <= len; end++) {
        if ((end == len || path[end] == '/') && path[end - 1] != '/') {
            SCOPED_FREE char *step = span_dup((struct span){path, end});
            enum status status = folder_sync_step(root, step, make, err);

            if (status != ST_OK) {
                return status;
            }
        }
    }
    return ST_OK;
}

enum status folder_make_at(int root, const char *path, struct error *err)
{
    return folder_sync_path(root, path, true, err);
}

enum status folder_make_durable(const char *path, struct error *err)
{
    return folder_sync_path(AT_FDCWD, path, false, err);
}

enum status folder_make(const char *path, struct error *err)
{
    return folder_make_at(AT_FDCWD, path, err);
}

enum status file_make_durable(int root, const char *path, const struct stat *info,
                              struct error *err)
{
    if (info->st_nlink == 1) {
        return ST_OK;
    }
    SCOPED_FREE char *folder = file_folder(path);
    int code = sync_names(root, folder);
    /* A read-only image does not support fsync, and has nothing to sync. */
    return sync_outcome(code == EINVAL ? 0 : code, folder, err);
}

bool file_write_all(int fd, struct span body)
{
    while (body.len > 0) {
        ssize_t written = write(fd, body.data, body.len);

        if (written < 0 && errno != EINTR) {
            return false;
        }
        body = span_slice(body, written < 0 ? 0 : (size_t)written, SIZE_MAX);
    }
    return true;
}

/* The kernel's timestamps are coarse, and inode numbers are reused. Without this, stat() could give
 * the same result for two contents of one path. */
static void set_precise_mtime(int fd)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};

    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(fd, times);
}

enum status file_draft_write(struct file_draft *draft, int root, const char *scratch,
                             struct span body, struct error *err)
{
    char id[RANDOM_ID_SIZE];

    random_id(id);
    SCOPED_FREE char *path = mem_printf("%s/" DRAFT_PREFIX "%s", scratch, id);
    int fd = openat(root, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        return file_failure("make a file in", scratch, err);
    }
    SCOPED(file_draft) fresh = {root, fd, mem_strdup(path), false};
    /* The lock tells file_sweep that the writer is still running. */
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 || !file_write_all(fd, body)) {
        return file_failure("write a file in", scratch, err);
    }
    set_precise_mtime(fd);
    if (fsync(fd) != 0) {
        return file_failure("sync a file in", scratch, err);
    }
    *draft = fresh;
    fresh.path = NULL;
    return ST_OK;
}

static enum status draft_finish(struct file_draft *draft, const char *path, struct error *err)
{
    SCOPED_FREE char *folder = file_folder(path);

    draft->unfinished = folder_sync(draft->root, folder, err) != ST_OK;
    return draft->unfinished ? error_wrap(err, ST_UNSURE, "%s may not survive a power cut", path)
                             : ST_OK;
}

enum status file_draft_create(struct file_draft *draft, const char *path, struct error *err)
{
    struct stat info;

    if (linkat(draft->root, draft->path, draft->root, path, 0) == 0) {
        return draft_finish(draft, path, err);
    }
    if (errno != EEXIST || fstatat(draft->root, path, &info, AT_SYMLINK_NOFOLLOW) != 0) {
        return file_failure("create", path, err);
    }
    enum status status = file_make_durable(draft->root, path, &info, err);
    return status != ST_OK ? status : error_set(err, ST_EXISTS, "%s exists already", path);
}

enum status file_draft_replace(struct file_draft *draft, const char *path, struct error *err)
{
    /* A rename uses up a name, and the draft must keep its own until the folder is synced. */
    SCOPED_FREE char *spare = mem_printf("%s.spare", draft->path);

    if (linkat(draft->root, draft->path, draft->root, spare, 0) != 0) {
        return file_failure("replace", path, err);
    }
    if (renameat(draft->root, spare, draft->root, path) != 0) {
        enum status status = file_failure("replace", path, err);

        unlinkat(draft->root, spare, 0);
        return status;
    }
    return draft_finish(draft, path, err);
}

void file_draft_release(struct file_draft *draft)
{
    if (draft->path != NULL) {
        if (!draft->unfinished) {
            unlinkat(draft->root, draft->path, 0);
        }
        close(draft->fd);
        free(draft->path);
    }
    *draft = (struct file_draft){0};
}

enum status file_create(const char *path, const char *scratch, struct span body, struct error *err)
{
    SCOPED(file_draft) draft = {0};
    enum status status = file_draft_write(&draft, AT_FDCWD, scratch, body, err);

    return status != ST_OK ? status : file_draft_create(&draft, path, err);
}

enum status file_replace(const char *path, const char *scratch, struct span body, struct error *err)
{
    SCOPED(file_draft) draft = {0};
    enum status status = file_draft_write(&draft, AT_FDCWD, scratch, body, err);

    return status != ST_OK ? status : file_draft_replace(&draft, path, err);
}

static void remove_if_abandoned(int folder, const char *name)
{
    SCOPED(descriptor) file = {openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)};
    struct stat info;

    if (file.fd < 0 || fstat(file.fd, &info) != 0) {
        return;
    }
    /* A writer locks before it writes, so an empty draft may be one that is about to be locked. */
    if (info.st_size == 0 && time(NULL) - info.st_mtime < EMPTY_DRAFT_AGE_S) {
        return;
    }
    if (flock(file.fd, LOCK_SH | LOCK_NB) != 0 || fstat(file.fd, &info) != 0) {
        return;
    }
    /* Its other name is in a folder that we do not know, and may still wait for a sync. */
    if (info.st_nlink > 1 && syncfs(file.fd) != 0) {
        return;
    }
    unlinkat(folder, name, 0);
}

enum status folder_list(int folder, const char *path, struct strings *names, struct error *err)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : mem_check(fdopendir(fd));
    const struct dirent *entry = NULL;

    if (listing == NULL) {
        return file_failure("list", path, err);
    }
    while (errno = 0, (entry = readdir(listing)) != NULL) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            strings_add(names, span_of(entry->d_name));
        }
    }
    enum status status = errno == 0 ? ST_OK : file_failure("list", path, err);
    closedir(listing);
    strings_sort(names);
    return status;
}

void file_sweep(int root, const char *scratch)
{
    SCOPED(descriptor) folder = {openat(root, scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    SCOPED(strings) names = {0};
    struct error ignored;

    folder_list(folder.fd, scratch, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        if (span_starts_with(span_of(names.items[i]), DRAFT_PREFIX)) {
            remove_if_abandoned(folder.fd, names.items[i]);
        }
    }
}
