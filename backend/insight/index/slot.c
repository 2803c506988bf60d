#include "backend/insight/index/slot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

enum {
    SLOTS_MAX = 64,
    NOTE_MAX_BYTES = 64
};

static char *path_of(const char *folder, const char *store_id, int number)
{
    struct buf path = {0};

    buf_printf(&path, "%s/", folder);
    text_add_url_encoded(&path, span_of(store_id), "");
    buf_printf(&path, "-%d.sqlite", number);
    return buf_detach(&path);
}

/* ST_LOCKED: another node has it. */
static enum status lock(const char *path, int flags, int *fd, struct error *err)
{
    SCOPED_FREE char *lock_path = mem_printf("%s.lock", path);
    SCOPED(descriptor) file = {open(lock_path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, 0600)};

    if (file.fd < 0) {
        return file_failure("open", lock_path, err);
    }
    if (flock(file.fd, LOCK_EX | LOCK_NB) != 0) {
        return errno == EWOULDBLOCK ? ST_LOCKED : file_failure("lock", lock_path, err);
    }
    *fd = file.fd;
    file.fd = -1;
    return ST_OK;
}

static void remove_database(const char *path)
{
    SCOPED_FREE char *journal = mem_printf("%s-journal", path);

    unlink(path);
    unlink(journal);
}

/* SQLite would make it readable by all. Its journal gets the same mode. */
static enum status make_private(const char *path, struct error *err)
{
    SCOPED(descriptor) file = {open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)};

    return file.fd >= 0 && fchmod(file.fd, 0600) == 0 ? ST_OK : file_failure("open", path, err);
}

enum status slot_empty(const struct slot *slot, struct error *err)
{
    remove_database(slot->path);
    return make_private(slot->path, err);
}

/* While the database is open, the lock file names the machine's present boot. */
static enum status note_use(const struct slot *slot, struct error *err)
{
    SCOPED(buf) boot = {0};
    SCOPED(buf) note = {0};

    if (file_read(BOOT_ID_PATH, NOTE_MAX_BYTES, &boot, err) != ST_OK || boot.len == 0) {
        char unknown[RANDOM_ID_SIZE];

        random_id(unknown);
        buf_add_text(&boot, unknown);
    }
    if (file_read_some(slot->lock_fd, slot->path, NOTE_MAX_BYTES, &note, err) != ST_OK ||
        (note.len > 0 && !buf_equals(&note, buf_span(&boot)))) {
        remove_database(slot->path);
    }
    if (pwrite(slot->lock_fd, boot.data, boot.len, 0) != (ssize_t)boot.len ||
        fdatasync(slot->lock_fd) != 0) {
        return file_failure("write the lock of", slot->path, err);
    }
    return make_private(slot->path, err);
}

enum status slot_claim(const char *folder, const char *store_id, struct slot *slot,
                       struct error *err)
{
    enum status status = folder_make(folder, err);

    if (status != ST_OK) {
        return status;
    }
    for (int number = 0; number < SLOTS_MAX; number++) {
        SCOPED_FREE char *path = path_of(folder, store_id, number);
        int fd = -1;

        status = lock(path, O_CREAT, &fd, err);
        if (status == ST_OK) {
            *slot = (struct slot){mem_strdup(path), fd};
            status = note_use(slot, err);
        }
        if (status != ST_OK) {
            slot_release(slot);
        }
        if (status != ST_LOCKED) {
            return status;
        }
    }
    return error_set(err, ST_FAILED, "%d nodes use %s already", SLOTS_MAX, folder);
}

void slot_release(struct slot *slot)
{
    if (slot->path == NULL) {
        return;
    }
    SCOPED(descriptor) file = {open(slot->path, O_RDWR | O_CLOEXEC)};

    if (file.fd < 0 || fdatasync(file.fd) != 0 || ftruncate(slot->lock_fd, 0) != 0) {
        remove_database(slot->path);
    }
    close(slot->lock_fd);
    free(slot->path);
    *slot = (struct slot){0};
}

void slots_remove(const char *folder, const char *store_id)
{
    for (int number = 0; number < SLOTS_MAX; number++) {
        SCOPED_FREE char *path = path_of(folder, store_id, number);
        SCOPED(descriptor) held = {-1};
        struct error err;

        if (lock(path, 0, &held.fd, &err) == ST_OK) {
            remove_database(path);
        }
    }
}
