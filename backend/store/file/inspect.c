#include "backend/store/file/inspect.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#define LOW_SPACE_BYTES (INT64_C(1) << 30)

#define FORGETS "which does not outlive a reboot"
#define REMOTE "where locks, hard links and fsync are only as good as its server"

/* The numbers are those of statfs(2). */
static const struct {
    uint32_t magic;
    const char *name;
    const char *risk;
} risky_systems[] = {
    {0x01021994, "tmpfs", FORGETS},
    {0x858458f6, "ramfs", FORGETS},
    {0x794c7630, "overlayfs", "which is usually removed with its container"},
    {0x00006969, "NFS", REMOTE},
    {0x0000517b, "SMB", REMOTE},
    {0xff534d42, "SMB", REMOTE},
    {0xfe534d42, "SMB", REMOTE},
    {0x01021997, "9p", REMOTE},
    {0x00c36400, "CephFS", REMOTE},
    {0x5346414f, "AFS", REMOTE},
    {0x65735546, "FUSE", REMOTE},
};

static void inspect_system(const struct statfs *system, const char *path, struct findings *findings)
{
    for (size_t i = 0; i < COUNT_OF(risky_systems); i++) {
        if (risky_systems[i].magic == (uint32_t)system->f_type) {
            findings_add(findings, FINDING_WARNING, "store.filesystem",
                         "Move the store to a local disk or volume, or to S3.", "%s is on %s, %s",
                         path, risky_systems[i].name, risky_systems[i].risk);
            return;
        }
    }
    findings_add(findings, FINDING_OK, "store.filesystem", NULL,
                 "%s is on no file system that is known to be temporary or remote", path);
}

static void inspect_space(const struct statfs *system, const char *path, struct findings *findings)
{
    int64_t free_bytes = (int64_t)system->f_bavail * (int64_t)system->f_bsize;
    const char *remedy = "Free some space on that disk, or enlarge it.";

    if (system->f_blocks == 0) {
        findings_add(findings, FINDING_UNKNOWN, "store.space", NULL,
                     "the file system of %s does not tell its size", path);
    } else if (free_bytes == 0 || (system->f_files > 0 && system->f_ffree == 0)) {
        findings_add(findings, FINDING_FAILURE, "store.space", remedy, "%s has no %s left", path,
                     free_bytes == 0 ? "space" : "inodes");
    } else {
        bool low = free_bytes < LOW_SPACE_BYTES;

        findings_add(findings, low ? FINDING_WARNING : FINDING_OK, "store.space",
                     low ? remedy : NULL, "%s has %s free", path, units_size(free_bytes).text);
    }
}

static void inspect_access(int root, mode_t mode, const char *path, struct findings *findings)
{
    if (faccessat(root, ".", W_OK, AT_EACCESS) != 0) {
        findings_add(findings, FINDING_FAILURE, "store.permissions",
                     "Run as the folder's owner, and mount it for writing.",
                     "this user cannot write to %s", path);
    } else if ((mode & (S_IRWXG | S_IRWXO)) != 0) {
        SCOPED(buf) remedy = {0};

        buf_add_text(&remedy, "Run: chmod 700 ");
        text_add_shell_word(&remedy, path);
        findings_add(findings, FINDING_WARNING, "store.permissions", buf_text(&remedy),
                     "%s has mode %03o, which opens it to others than its owner", path,
                     mode & 0777);
    } else {
        findings_add(findings, FINDING_OK, "store.permissions", NULL, "only its owner can enter %s",
                     path);
    }
}

void store_file_inspect(int root, const char *path, struct findings *findings)
{
    struct statfs system;
    struct stat info;
    struct error err;

    if (fstatfs(root, &system) != 0 || fstat(root, &info) != 0) {
        enum status status = file_failure("examine", path, &err);

        findings_add(findings, status == ST_FAILED ? FINDING_FAILURE : FINDING_UNKNOWN,
                     "store.folder", NULL, "%s", err.message);
        return;
    }
    inspect_space(&system, path, findings);
    inspect_access(root, info.st_mode, path, findings);
    inspect_system(&system, path, findings);
}
