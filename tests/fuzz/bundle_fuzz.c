/* Whatever an archive holds, nothing lands outside its folder, no link leads out of it, and what
 * was accepted can be packed and unpacked again. The input is a tar whose checksums are mended. */
#include <assert.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/bundle.h"
#include "agent/nofollow.h"
#include "tests/support/scratch.h"

enum {
    BLOCK = 512,
    SUM_AT = 148,
    MAGIC_AT = 257,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void mend_checksums(struct buf *tar)
{
    for (size_t at = 0; at + BLOCK <= tar->len; at += BLOCK) {
        char *block = tar->data + at;
        unsigned sum = 0;

        if (memcmp(block + MAGIC_AT, "ustar", 5) == 0) {
            memset(block + SUM_AT, ' ', 8);
            for (size_t i = 0; i < BLOCK; i++) {
                sum += (unsigned char)block[i];
            }
            snprintf(block + SUM_AT, 7, "%06o", sum & 0777777);
        }
    }
}

static int check_place(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    SCOPED_FREE char *real = realpath(path, NULL);

    (void)kind;
    assert(S_ISREG(info->st_mode) || S_ISDIR(info->st_mode) || S_ISLNK(info->st_mode));
    assert(walk->level == 0 || real == NULL || strstr(real, "/the-inside") != NULL);
    return 0;
}

static enum status unpack(int top, const char *name, struct span archive, struct descriptor *root)
{
    struct error err;

    assert(nofollow_open_folder(top, name, &(int64_t){0}, root, &err) == ST_OK);
    return bundle_unpack(archive, root->fd, (struct bundle_limits){1 << 16, 32}, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = scratch_new_in_memory();
    SCOPED(descriptor) top = {open(path, O_RDONLY | O_CLOEXEC)};
    SCOPED(descriptor) first = {-1};
    SCOPED(descriptor) second = {-1};
    SCOPED(bundle_packing) packing = {{1 << 16, 32}, .packed_max_bytes = 1 << 20};
    SCOPED(buf) archive = {0};
    struct error err;

    buf_add(&archive, (struct span){(const char *)data, size});
    mend_checksums(&archive);
    if (unpack(top.fd, "the-inside", buf_span(&archive), &first) == ST_OK &&
        bundle_pack(first.fd, &packing, &archive, &err) == ST_OK) {
        assert(packing.unsupported.count == 0);
        assert(unpack(top.fd, "the-inside-again", buf_span(&archive), &second) == ST_OK);
    }
    nftw(path, check_place, 16, FTW_PHYS);
    scratch_free(path);
    return 0;
}
