#include "cli/output/exports.h"

#include <sys/stat.h>

#include "base/text.h"
#include "cli/output/backend_block.h"
#include "cli/output/output.h"

enum {
    VARIABLE_MAX_BYTES = 127 * 1024
};

static void add_export(struct buf *out, const char *variable, const char *value)
{
    buf_printf(out, "export %s=", variable);
    text_add_shell_word(out, value);
    buf_add_char(out, '\n');
}

void exports_add_credential(struct buf *out, const struct credential *credential)
{
    add_export(out, "TF_HTTP_USERNAME", "tfledger");
    if (credential->token == NULL) {
        return;
    }
    if (output_is_terminal()) {
        add_export(out, "TF_HTTP_PASSWORD", credential->token);
    } else if (credential->lookup != NULL) {
        buf_printf(out, "export TF_HTTP_PASSWORD=%s\n", credential->lookup);
    } else {
        output_add_line(out, "# Set TF_HTTP_PASSWORD to the token in %s", credential->origin);
    }
}

void exports_add_addresses(struct buf *out, const char *url, const struct name *state)
{
    if (state == NULL) {
        buf_add_text(out, "unset TF_HTTP_ADDRESS TF_HTTP_LOCK_ADDRESS TF_HTTP_UNLOCK_ADDRESS\n");
        return;
    }
    SCOPED_FREE char *address = backend_address(url, state);
    SCOPED_FREE char *lock_address = mem_printf("%s/lock", address);

    add_export(out, "TF_HTTP_ADDRESS", address);
    add_export(out, "TF_HTTP_LOCK_ADDRESS", lock_address);
    add_export(out, "TF_HTTP_UNLOCK_ADDRESS", lock_address);
}

enum status exports_add_tls(struct buf *out, const struct http_client_options *tls,
                            struct error *err)
{
    const char *const files[][2] = {
        {"TF_HTTP_CLIENT_CA_CERTIFICATE_PEM", tls->ca_file},
        {"TF_HTTP_CLIENT_CERTIFICATE_PEM", tls->cert_file},
        {"TF_HTTP_CLIENT_PRIVATE_KEY_PEM", tls->key_file},
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct stat info;

        if (files[i][1] == NULL) {
            continue;
        }
        if (stat(files[i][1], &info) != 0) {
            return error_set(err, ST_INVALID, "cannot read %s: %m. Check the path", files[i][1]);
        }
        /* Linux starts no program that has a longer variable, and a system's bundle is longer. */
        if (info.st_size > VARIABLE_MAX_BYTES) {
            output_add_line(out, "# %s is too large for %s", files[i][1], files[i][0]);
            continue;
        }
        buf_printf(out, "export %s=\"$(cat -- ", files[i][0]);
        text_add_shell_word(out, files[i][1]);
        buf_add_text(out, ")\"\n");
    }
    return ST_OK;
}
