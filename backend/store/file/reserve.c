#include "backend/store/file/reserve.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"

enum {
    /* Several pieces, since another writer may take one before the removal does. */
    RESERVE_BYTES = 4 * STORE_RESERVE_PIECE_BYTES,
    /* A very small disk gives up no more than this share of itself. */
    DISK_SHARE = 8,
    STEP_BYTES = 16 * 1024,
};

/* In steps, so that it gets whatever is free. */
static void reserve_fill(int fd, off_t size)
{
    struct statvfs disk = {0};
    uint64_t share = fstatvfs(fd, &disk) == 0 ? disk.f_blocks / DISK_SHARE * disk.f_frsize : 0;
    off_t wanted = share > 0 && share < RESERVE_BYTES ? (off_t)share : RESERVE_BYTES;

    while (size < wanted && posix_fallocate(fd, size, STEP_BYTES) == 0) {
        size += STEP_BYTES;
    }
}

void reserve_change(int root, const char *path, enum store_reserve change)
{
    int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | (change == STORE_RESERVE_MAKE ? O_CREAT : 0);
    SCOPED(descriptor) file = {openat(root, path, flags, 0600)};
    off_t size = file.fd < 0 ? -1 : lseek(file.fd, 0, SEEK_END);

    if (size >= 0 && change == STORE_RESERVE_USE) {
        size = size > STORE_RESERVE_PIECE_BYTES ? size - STORE_RESERVE_PIECE_BYTES : 0;
        (void)!ftruncate(file.fd, size);
    } else if (size >= 0) {
        reserve_fill(file.fd, size);
    }
}
