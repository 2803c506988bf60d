#include "tests/support/scratch.h"

#include <ftw.h>
#include <stdio.h>

#include "base/mem.h"

char *scratch_new(void)
{
    const char *parent = getenv("TMPDIR");
    char *path = mem_printf("%s/tfledger-test-XXXXXX", parent == NULL ? "/tmp" : parent);

    if (mkdtemp(path) == NULL) {
        perror(path);
        abort();
    }
    return path;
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
