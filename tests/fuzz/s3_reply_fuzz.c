/* Reads the input as each kind of document that S3 sends. */
#include <assert.h>
#include <string.h>

#include "backend/store/s3/inspect.h"
#include "backend/store/s3/listing.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    struct aws_keys keys = {.id = "KEY_ID", .secret = "KEY_SECRET", .token = "KEY_TOKEN"};
    struct s3_request_facts facts = {&keys, "a test", "us-east-1", .permission = "s3:GetObject"};
    SCOPED(s3_listing) listing = {0};
    SCOPED(findings) findings = {0};
    SCOPED(s3_reply) reply = {.http.status = 400};
    struct error err = {0};

    s3_listing_parse(&listing, text);
    s3_inspect_lifecycle(text, "p/", &findings);
    assert(findings.count > 0);

    buf_add(&reply.http.body, text);
    enum status status = s3_reply_check(&reply, &facts, &err);
    assert(status == ST_FAILED || status == ST_UNAVAILABLE);
    assert(text_is_plain(span_of(err.message)));
    assert(strstr(err.message, keys.secret) == NULL && strstr(err.message, keys.token) == NULL);
    return 0;
}
