/* One profile of the AWS shared files, ~/.aws/config and ~/.aws/credentials. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

struct aws_profile {
    bool found;
    struct strings names;
    struct strings values;
};

enum aws_file {
    AWS_FILE_CONFIG,     /* Sections are [default] and [profile NAME]. */
    AWS_FILE_CREDENTIALS /* Sections are [NAME]. */
};

/* Adds what one file says of the profile. The file need not exist, and `path` may be NULL.
 * ST_INVALID: the message names a line that cannot be read. */
enum status aws_profile_read(struct aws_profile *profile, const char *name, enum aws_file kind,
                             const char *path, struct error *err);
/* The last value given, or NULL if that is empty or there is none. */
const char *aws_profile_get(const struct aws_profile *profile, const char *setting);
void aws_profile_release(struct aws_profile *profile);
