/* An address that was read covers itself and reads the same again, and so does any quoted key. */
#include <assert.h>

#include "backend/tfstate/address.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_is_stable(const struct buf *text)
{
    SCOPED(address) again = {0};
    struct error err;
    enum status status = address_parse(buf_text(text), &again, &err);

    assert(status == ST_OK && buf_equals(&again.text, buf_span(text)));
    assert(again.scope == ADDRESS_MODULE || address_covers(&again, buf_text(text)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span bytes = {(const char *)data, size};
    SCOPED_FREE char *typed = span_dup(bytes);
    SCOPED(address) address = {0};
    SCOPED(buf) keyed = {0};
    struct error err;

    if (address_parse(typed, &address, &err) == ST_OK) {
        check_is_stable(&address.text);
    }
    buf_add_text(&keyed, "t.a");
    address_add_key(&keyed, bytes);
    check_is_stable(&keyed);
    return 0;
}
