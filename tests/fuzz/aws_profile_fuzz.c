#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "backend/store/aws/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    SCOPED(aws_profile) profile = {0};

    aws_profile_parse(&profile, "ops", AWS_FILE_CONFIG, text);
    aws_profile_parse(&profile, "ops", AWS_FILE_CREDENTIALS, text);
    const char *region = aws_profile_get(&profile, "region");
    assert(region == NULL || (profile.found && strchr(region, '\n') == NULL));
    return 0;
}
