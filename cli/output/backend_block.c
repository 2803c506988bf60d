#include "cli/output/backend_block.h"

#include "base/text.h"

char *backend_address(const char *url, const struct name *state)
{
    struct buf address = {0};

    text_add_url_encoded(&address, span_of(url), ":/%[]");
    buf_add_text(&address, "/state/");
    text_add_url_encoded(&address, span_of(state->text), "/");
    return buf_detach(&address);
}

void backend_block_add_locks(struct buf *out, const char *url, const struct name *state,
                             const char *indent)
{
    SCOPED_FREE char *address = backend_address(url, state);

    /* This address also works when TF_HTTP_LOCK_METHOD is still set to POST for another server. */
    buf_printf(out, "%s    lock_address   = \"%s/lock\"\n", indent, address);
    buf_printf(out, "%s    unlock_address = \"%s/lock\"\n", indent, address);
}

void backend_block_add(struct buf *out, const char *url, const struct name *state,
                       const char *indent)
{
    SCOPED_FREE char *address = backend_address(url, state);

    buf_printf(out, "%sterraform {\n%s  backend \"http\" {\n", indent, indent);
    buf_printf(out, "%s    address        = \"%s\"\n", indent, address);
    backend_block_add_locks(out, url, state, indent);
    buf_printf(out, "%s  }\n%s}\n", indent, indent);
}
