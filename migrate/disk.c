#include "migrate/disk.h"

#include <fcntl.h>

#include "base/file.h"

enum status disk_list(const char *folder, struct strings *names, struct error *err)
{
    SCOPED(descriptor) opened = {open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};

    return opened.fd < 0 ? file_failure("list", folder, err)
                         : folder_list(opened.fd, folder, names, err);
}

bool disk_has_file(const char *text, const char *name)
{
    SCOPED_FREE char *path = mem_printf("%s/%s", text, name);
    struct stat info;

    return text[0] != '\0' && stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

enum status disk_open_source(const char *path, const struct source_options *options, void **root,
                             struct error *err)
{
    struct stat info;

    (void)options;
    if (stat(path, &info) == 0 && !S_ISDIR(info.st_mode)) {
        return error_set(err, ST_INVALID,
                         "%s is not a folder. For single files, use: tfledger import NAME FILE...",
                         path);
    }
    *root = realpath(path, NULL);
    if (*root == NULL) {
        file_describe_errno("open the folder", path, err);
        return ST_INVALID;
    }
    return ST_OK;
}

enum status disk_read(const char *path, struct buf *bytes, struct error *err)
{
    struct stat info;

    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode)) {
        return error_set(err, ST_FAILED, "%s is not a plain file; move it away", path);
    }
    enum status status = file_read(path, MIGRATE_VERSION_MAX_BYTES, bytes, err);
    return status == ST_INVALID ? ST_FAILED : status;
}

struct sha256_hex digest_of_bytes(const struct buf *bytes)
{
    return sha256_to_hex(sha256_of(buf_span(bytes)));
}
