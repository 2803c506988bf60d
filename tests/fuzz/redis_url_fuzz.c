/* What is shown of a URL is plain text, holds no credential, and means the same servers. */
#include <assert.h>

#include "base/text.h"
#include "lockd/redis/url.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *text = span_dup((struct span){(const char *)data, size});
    SCOPED(redis_url) url = {0};
    SCOPED(redis_url) again = {0};
    SCOPED(buf) shown = {0};
    struct error err;

    if (redis_url_parse(text, &url, &err) != ST_OK) {
        return 0;
    }
    redis_url_describe(&url, &shown);
    enum status status = redis_url_parse(buf_text(&shown), &again, &err);
    assert(status == ST_OK && text_is_plain(buf_span(&shown)));
    assert(again.user == NULL && again.password == NULL);
    assert(again.tls == url.tls && again.database == url.database);
    assert(span_equals(span_of(again.master), span_of(url.master)));
    assert(again.host_count == url.host_count);
    for (size_t i = 0; i < url.host_count; i++) {
        assert(text_equals(again.hosts[i].host, url.hosts[i].host));
        assert(again.hosts[i].port == url.hosts[i].port);
    }
    return 0;
}
