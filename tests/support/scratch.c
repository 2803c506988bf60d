#include "tests/support/scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/mem.h"

#define MEMORY_FOLDER "/dev/shm"

static char *make_in(const char *parent)
{
    char *path = mem_printf("%s/tfledger-test-XXXXXX", parent);

    if (mkdtemp(path) == NULL) {
        perror(path);
        abort();
    }
    return path;
}

char *scratch_new(void)
{
    const char *parent = getenv("TMPDIR");

    return make_in(parent == NULL ? "/tmp" : parent);
}

char *scratch_new_in_memory(void)
{
    return access(MEMORY_FOLDER, W_OK) == 0 ? make_in(MEMORY_FOLDER) : scratch_new();
}

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info;
    (void)kind;
    (void)walk;
    return remove(path);
}

void scratch_free(char *path)
{
    nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    free(path);
}
