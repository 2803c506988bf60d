#include <assert.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/store/aws/profile.h"
#include "base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(descriptor) file = {memfd_create("profile", 0)};
    SCOPED_FREE char *path = mem_printf("/proc/self/fd/%d", file.fd);
    SCOPED(aws_profile) profile = {0};
    struct error err;
    ssize_t written = write(file.fd, data, size);

    assert(written == (ssize_t)size);
    aws_profile_read(&profile, "ops", AWS_FILE_CONFIG, path, &err);
    aws_profile_read(&profile, "ops", AWS_FILE_CREDENTIALS, path, &err);
    const char *region = aws_profile_get(&profile, "region");
    assert(region == NULL || (profile.found && strchr(region, '\n') == NULL));
    return 0;
}
