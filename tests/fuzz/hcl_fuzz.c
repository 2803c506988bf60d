/* Any text can be read as HCL, in bounded depth and without reading past its end. */
#include <assert.h>

#include "cli/exec/hcl.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *body = hcl_parse((struct span){(const char *)data, size});

    assert(json_is_object(body));
    return 0;
}
