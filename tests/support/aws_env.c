#include "tests/support/aws_env.h"

#include <assert.h>
#include <string.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/file.h"
#include "base/net.h"

void aws_env_set(const char *name, const char *value)
{
    if (value == NULL) {
        unsetenv(name);
    } else {
        setenv(name, value, 1);
    }
}

void aws_env_reset(const char *endpoint)
{
    SCOPED(strings) names = {0};

    assert(endpoint == NULL || net_url_is_loopback(endpoint));
    for (char **entry = environ; *entry != NULL; entry++) {
        if (span_starts_with(span_of(*entry), "AWS_")) {
            strings_add(&names, (struct span){*entry, strcspn(*entry, "=")});
        }
    }
    for (size_t i = 0; i < names.count; i++) {
        unsetenv(names.items[i]);
    }
    aws_env_set("AWS_CONFIG_FILE", "/nonexistent/config");
    aws_env_set("AWS_SHARED_CREDENTIALS_FILE", "/nonexistent/credentials");
    aws_env_set("AWS_EC2_METADATA_DISABLED", "true");
    aws_env_set("AWS_ENDPOINT_URL", endpoint != NULL ? endpoint : "http://127.0.0.1:0");
}

void aws_env_set_file(const char *name, const char *folder, const char *text)
{
    SCOPED_FREE char *path = mem_printf("%s/%s", folder, name);
    struct error err;

    if (file_replace(path, folder, span_of(text), &err) != ST_OK) {
        abort();
    }
    aws_env_set(name, path);
}
