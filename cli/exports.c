#include "cli/exports.h"

#include "base/text.h"
#include "cli/output.h"

static void add_export(struct buf *out, const char *variable, const char *value)
{
    buf_printf(out, "export %s=", variable);
    text_add_shell_word(out, value);
    buf_add_char(out, '\n');
}

static void add_password(struct buf *out, const struct credential *credential, bool shows_token)
{
    if (credential->token == NULL) {
        return;
    }
    if (shows_token) {
        add_export(out, "TF_HTTP_PASSWORD", credential->token);
    } else if (credential->lookup != NULL) {
        buf_printf(out, "export TF_HTTP_PASSWORD=%s\n", credential->lookup);
    } else {
        output_add_line(out, "# Set TF_HTTP_PASSWORD to the token in %s", credential->origin);
    }
}

void exports_add(struct buf *out, const struct exports *exports)
{
    SCOPED(buf) address = {0};

    buf_printf(&address, "%s/state/", exports->url);
    text_add_url_encoded(&address, span_of(exports->state->text), "/");
    if (!exports->locks_only) {
        add_export(out, "TF_HTTP_ADDRESS", address.data);
    }
    /* This address also works when TF_HTTP_LOCK_METHOD is still set to POST for another server. */
    buf_add_text(&address, "/lock");
    add_export(out, "TF_HTTP_LOCK_ADDRESS", address.data);
    add_export(out, "TF_HTTP_UNLOCK_ADDRESS", address.data);
    add_export(out, "TF_HTTP_USERNAME", "tfledger");
    add_password(out, exports->credential, exports->shows_token);
}
