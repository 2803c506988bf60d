#include "cli/output/welcome.h"

#include <string.h>

#include "cli/output/backend_block.h"
#include "cli/output/exports.h"
#include "cli/output/output.h"

#define EXAMPLE_STATE "example"

static void add_cloud_welcome(struct buf *out, const char *url, const struct credential *credential)
{
    const char *host = url + strlen("https://");

    buf_printf(out,
               "\nFor workspaces, use this block instead:\n\n"
               "terraform {\n  cloud {\n    hostname     = \"%s\"\n"
               "    organization = \"demo\"\n    workspaces { name = \"app\" }\n  }\n}\n\n"
               "Then run these lines, and `terraform init`:\n\n"
               "export TFLEDGER_URL=%s\nmkdir -p ~/.terraform.d\nterraform login %s\n",
               host, url, host);
    if (credential->token != NULL) {
        buf_add_char(out, '\n');
        output_add_line(out, "On the page that this opens, sign in with the token in %s",
                        credential->origin);
    }
}

enum status welcome_print(const char *url, const struct credential *credential, bool locks_only,
                          struct error *err)
{
    static const struct name example = {EXAMPLE_STATE, EXAMPLE_STATE};
    bool has_tls = span_starts_with(span_of(url), "https://");
    SCOPED(buf) out = {0};

    if (locks_only) {
        buf_add_text(&out, "\nTo lock the state \"" EXAMPLE_STATE
                           "\" here, put these lines in its backend block:\n\n");
        backend_block_add_locks(&out, url, &example, "");
        buf_add_char(&out, '\n');
    } else {
        buf_add_text(&out, "\nTo keep a folder's state here, give the state a name of its own, and "
                           "run this in the folder:\n\n");
        buf_printf(&out,
                   "tfledger backend " EXAMPLE_STATE " --url %s > backend.tf\n\nThat writes:\n\n",
                   url);
        backend_block_add(&out, url, &example, "");
        buf_add_text(&out, "\nThen run `eval \"$(tfledger env)\"` or these lines, and `terraform "
                           "init` or `tofu init`:\n\n");
        exports_add_credential(&out, credential);
        buf_add_char(&out, '\n');
    }
    if (has_tls) {
        output_add_line(&out,
                        "The commands need TFLEDGER_URL=%s. With a private authority or a client "
                        "certificate, set SSL_CERT_FILE or TFLEDGER_CLIENT_CERT and "
                        "TFLEDGER_CLIENT_KEY too, and take the lines from `tfledger env`.",
                        url);
    }
    if (has_tls && !locks_only) {
        add_cloud_welcome(&out, url, credential);
    }
    return output_flush(&out, err);
}
