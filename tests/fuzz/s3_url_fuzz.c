/* Reads the input as a store's URL and as an endpoint. Connects to neither. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "backend/store/s3/address.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *text = span_dup((struct span){(const char *)data, size});
    struct aws_config config = {.region = "auto", .s3_endpoint = text};
    SCOPED(s3_address) address = {0};
    SCOPED(buf) bucket = {0};
    SCOPED(buf) prefix = {0};
    struct error err;

    if (s3_url_parse(text, &bucket, &prefix, &err) == ST_OK) {
        assert(bucket.len > 0 && strchr(bucket.data, '/') == NULL);
        assert(prefix.len == 0 ||
               (prefix.data[prefix.len - 1] == '/' && !strstr(prefix.data, "//")));
    }
    if (s3_address_init(&address, &config, "b", "virtual", &err) == ST_OK) {
        assert(strpbrk(address.authority, "/\r\n") == NULL);
    }
    return 0;
}
