#include "agent/nofollow.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/random.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

bool nofollow_next_segment(const char **path, struct span *segment)
{
    do {
        *path += strspn(*path, "/");
        *segment = (struct span){*path, strcspn(*path, "/")};
        *path += segment->len;
    } while (span_equals(*segment, SPAN(".")));
    return segment->len > 0;
}

static enum status open_failure(const char *path, struct error *err)
{
    if (errno == ENOENT) {
        return error_set(err, ST_ABSENT, "%s does not exist", path);
    }
    if (errno == ELOOP || errno == ENOTDIR) {
        return error_set(err, ST_INVALID, "%s is a link, or lies behind a link or a file", path);
    }
    return file_failure("open", path, err);
}

enum status nofollow_open_folder(int root, const char *path, int64_t *made,
                                 struct descriptor *folder, struct error *err)
{
    SCOPED(descriptor) here = {openat(root, ".", FOLDER_FLAGS)};
    struct span segment;

    for (const char *rest = path; here.fd >= 0 && nofollow_next_segment(&rest, &segment);) {
        SCOPED_FREE char *name = span_dup(segment);

        if (strcmp(name, "..") == 0) {
            return error_set(err, ST_INVALID, "%s has \"..\" in it", path);
        }
        if (made != NULL && mkdirat(here.fd, name, 0755) == 0) {
            ++*made;
        } else if (made != NULL && errno != EEXIST) {
            return file_failure("make the folder", path, err);
        }
        int next = openat(here.fd, name, FOLDER_FLAGS);
        if (next < 0) {
            return open_failure(path, err);
        }
        descriptor_release(&here);
        here.fd = next;
    }
    if (here.fd < 0) {
        return open_failure(path, err);
    }
    *folder = here;
    here.fd = -1;
    return ST_OK;
}

static enum status open_parent(int root, const char *path, struct descriptor *parent,
                               struct error *err)
{
    SCOPED_FREE char *folder = file_folder(path);

    return nofollow_open_folder(root, folder, NULL, parent, err);
}

enum status nofollow_read(int root, const char *path, size_t limit, struct buf *out,
                          struct error *err)
{
    SCOPED(descriptor) parent = {-1};
    const char *name = basename(path);
    struct stat info;
    enum status status = open_parent(root, path, &parent, err);

    if (status != ST_OK) {
        return status;
    }
    /* Opening a pipe would otherwise wait for its writer. */
    SCOPED(descriptor) file = {
        openat(parent.fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    if (file.fd < 0 || fstat(file.fd, &info) != 0) {
        return open_failure(path, err);
    }
    if (!S_ISREG(info.st_mode) || (size_t)info.st_size > limit) {
        return error_set(err, ST_INVALID, "%s is not a plain file of at most %zu bytes", path,
                         limit);
    }
    return file_read_some(file.fd, path, (size_t)info.st_size, out, err);
}

enum status nofollow_write(int root, const char *path, struct span body, struct error *err)
{
    SCOPED(descriptor) parent = {-1};
    const char *name = basename(path);
    enum status status = open_parent(root, path, &parent, err);

    if (status != ST_OK) {
        return status;
    }
    unlinkat(parent.fd, name, 0);
    SCOPED(descriptor) file = {
        openat(parent.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    return file.fd >= 0 && file_write_all(file.fd, body) ? ST_OK : file_failure("write", path, err);
}

static bool remove_if_leaf(int parent, const char *name)
{
    return unlinkat(parent, name, 0) == 0 || errno == ENOENT ||
           unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/* A failure can be ignored: the call that needed the permission reports it. */
static bool make_accessible(int parent, const char *name)
{
    return fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Removes the folder `name` of `top`, and moves the folders in it up into `top`. So no depth needs
 * more than two descriptors. */
static enum status flatten_folder(int top, const char *name, const char *path, struct error *err)
{
    SCOPED(strings) names = {0};

    make_accessible(top, name);
    SCOPED(descriptor) folder = {openat(top, name, FOLDER_FLAGS)};
    enum status status = folder.fd < 0 ? file_failure("empty", path, err)
                                       : folder_list(folder.fd, path, &names, err);
    for (size_t i = 0; status == ST_OK && i < names.count; i++) {
        char fresh[RANDOM_ID_SIZE];

        if (!remove_if_leaf(folder.fd, names.items[i])) {
            random_id(fresh);
            make_accessible(folder.fd, names.items[i]);
            if (renameat(folder.fd, names.items[i], top, fresh) != 0) {
                status = file_failure("empty", path, err);
            }
        }
    }
    return status == ST_OK && !remove_if_leaf(top, name) ? file_failure("empty", path, err)
                                                         : status;
}

enum status nofollow_remove(int root, const char *path, struct error *err)
{
    SCOPED(descriptor) parent = {-1};
    const char *name = basename(path);
    enum status status = open_parent(root, path, &parent, err);

    while (status == ST_OK && !remove_if_leaf(parent.fd, name)) {
        SCOPED(strings) names = {0};

        if (errno != ENOTEMPTY && errno != EEXIST) {
            return file_failure("remove", path, err);
        }
        make_accessible(parent.fd, name);
        SCOPED(descriptor) top = {openat(parent.fd, name, FOLDER_FLAGS)};
        status =
            top.fd < 0 ? file_failure("empty", path, err) : folder_list(top.fd, path, &names, err);
        if (status == ST_OK && names.count == 0) {
            return remove_if_leaf(parent.fd, name) ? ST_OK : file_failure("remove", path, err);
        }
        for (size_t i = 0; status == ST_OK && i < names.count; i++) {
            if (!remove_if_leaf(top.fd, names.items[i])) {
                status = flatten_folder(top.fd, names.items[i], path, err);
            }
        }
    }
    return status == ST_ABSENT ? ST_OK : status;
}
